/*
 * usage: noisy_reads FILE FIRST COUNT
 *
 * Reads COUNT single bytes from offset FIRST on. After each it makes a call that fails, with 24
 * random bytes as arguments, so that a recording has a least size however well it is compressed.
 */
#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

static uint64_t noise(void)
{
	static uint64_t state = 1;

	state ^= state << 13;
	state ^= state >> 7;
	return state ^= state << 17;
}

int main(int argc, char **argv)
{
	int fd = argc == 4 ? open(argv[1], O_RDONLY) : -1;
	char byte;

	if (fd < 0)
		return 2;
	for (off_t at = atol(argv[2]), end = at + atol(argv[3]); at < end; at++) {
		if (pread(fd, &byte, 1, at) != 1)
			return 1;
		syscall(SYS_pwrite64, -1, noise(), noise(), noise());
	}
	return 0;
}
