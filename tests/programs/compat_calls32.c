/* Makes a few 32-bit system calls whose numbers mean other calls to a 64-bit program. */

enum {
	CALL_EXIT = 1,
	CALL_OPEN = 5,
	CALL_GETPID = 20,
	CALL_READV = 145,
	CALL_PREAD64 = 180,
	CALL_UNKNOWN = 4321,
};

static long call(long number, long a, long b, long c, long d, long e)
{
	long result;

	__asm__ volatile("int $0x80"
			 : "=a"(result)
			 : "a"(number), "b"(a), "c"(b), "d"(c), "S"(d), "D"(e)
			 : "memory");
	return result;
}

void _start(void); /* NOLINT(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

void _start(void) /* NOLINT(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
{
	static char bytes[16];
	long parts[] = { (long)bytes, 3, (long)bytes, 4 };
	long fd = call(CALL_OPEN, (long)"/proc/self/exe", 0, 0, 0, 0);

	call(CALL_GETPID, 0, 0, 0, 0, 0);
	call(CALL_READV, fd, (long)parts, 2, 0, 0);
	call(CALL_PREAD64, fd, (long)bytes, 16, 5, 1);
	call(CALL_UNKNOWN, 0, 0, 0, 0, 0);
	call(CALL_EXIT, 0, 0, 0, 0, 0);
}
