/*
 * usage: odd_calls CASE
 *
 * Calls whose arguments or tracepoints say something other than what happens. See `cases`.
 */
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "workload.h"

#define MIB (1L << 20)

static void wait_for_children(void)
{
	while (wait(NULL) > 0)
		;
}

/* mkdirat fails 100 times with EPERM, getppid gives 0, and opening fails with EACCES. */
static void denied(void)
{
	struct sock_filter rules[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_mkdirat, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_getppid, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_openat, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EACCES),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	struct sock_fprog filter = { sizeof(rules) / sizeof(*rules), rules };

	MUST(!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
	MUST(!prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter));
	for (int i = 0; i < 100; i++)
		MUST(mkdirat(AT_FDCWD, "never", 0700) < 0 && errno == EPERM);
	if (!fork())
		_exit((int)syscall(SYS_getppid));
	wait_for_children();
	MUST(open("/forbidden", O_RDONLY) < 0 && errno == EACCES);
}

/* Asks for 300 bytes, with iovecs in a page that is not yet mapped when the call begins. */
static void untouched(void)
{
	static char data[200];
	struct iovec parts[] = { { data, 100 }, { data, 200 } };
	int list = open("parts", O_RDWR | O_CREAT, 0600), fd = open("out", O_RDWR | O_CREAT, 0600);

	MUST(write(list, parts, sizeof(parts)) == sizeof(parts));
	MUST(writev(fd, mmap(NULL, 1, PROT_READ, MAP_PRIVATE, list, 0), 2) == 300);
	MUST(preadv(fd, mmap(NULL, 1, PROT_READ, MAP_PRIVATE, list, 0), 2, 250) == 50);
}

/* `second` begins its write of 2 MiB as soon as `first` is in the midst of one of 8 MiB. */
static void queued(void)
{
	int fd = open("log", O_WRONLY | O_CREAT, 0600);
	static char data[8 * MIB];
	struct stat about;

	if (!fork()) {
		MUST(!prctl(PR_SET_NAME, "second"));
		while (!fstat(fd, &about) && !about.st_size)
			;
		_exit(write(fd, data, 2 * MIB) != 2 * MIB);
	}
	MUST(!prctl(PR_SET_NAME, "first") && write(fd, data, 8 * MIB) == 8 * MIB);
	wait_for_children();
	MUST(!fsync(fd));
}

/* Two processes read one open file, and print where each of their reads began. */
static void shared(void)
{
	static uint32_t offsets[MIB / 4];
	int fd = open("numbers", O_RDWR | O_CREAT, 0600);

	for (uint32_t i = 0; i < MIB / 4; i++)
		offsets[i] = i * 4;
	MUST(pwrite(fd, offsets, MIB, 0) == MIB);
	pid_t child = fork();

	while (read(fd, offsets, 2048) == 2048)
		printf("%d %u\n", getpid(), offsets[0]);
	if (child)
		wait_for_children();
}

static const struct {
	const char *name;
	void (*run)(void);
} cases[] = {
	{ "denied", denied },
	{ "untouched", untouched },
	{ "queued", queued },
	{ "shared", shared },
};

int main(int argc, char **argv)
{
	MUST(argc == 2);
	setlinebuf(stdout);
	for (size_t i = 0; i < sizeof(cases) / sizeof(*cases); i++) {
		if (!strcmp(cases[i].name, argv[1])) {
			cases[i].run();
			return 0;
		}
	}
	return 2;
}
