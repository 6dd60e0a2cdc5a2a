/*
 * usage: mixed_calls FLOOD [FILE]
 * Calls of which it is known whether they are slow and whether they fail:
 *   2 threads     FLOOD getppid, FLOOD readv of /dev/zero and 10 close(-1) each
 *   nanosleep     3 of 120 ms and 1 of 700 ms
 *   rt_sigtimedwait   1 that fails after 600 ms
 *   pselect6      1 that does not return, in a child that is left behind
 *   pwrite64      100 of 4 KiB to FILE, and 1 fsync
 */
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

#include "workload.h"

static long flood;

static void *make_flood(void *unused)
{
	int zero = open("/dev/zero", O_RDONLY);
	char byte;

	for (long i = 0; i < flood; i++) {
		syscall(SYS_getppid);
		MUST(syscall(SYS_readv, zero, &(struct iovec){ &byte, 1 }, 1) == 1);
	}
	for (int i = 0; i < 10; i++)
		MUST(syscall(SYS_close, -1) < 0);
	return NULL;
}

static void nap(long milliseconds)
{
	MUST(syscall(SYS_nanosleep, &(struct timespec){ 0, milliseconds * 1000000 }, NULL) == 0);
}

static void leave_hanging_child(void)
{
	if (fork())
		return;
	close(STDOUT_FILENO);
	close(STDERR_FILENO);
	alarm(60);
	_exit((int)syscall(SYS_pselect6, 0, NULL, NULL, NULL, NULL, NULL));
}

static void write_file(const char *path)
{
	static char page[4096];
	int file = open(path, O_CREAT | O_WRONLY, 0600);

	for (off_t i = 0; i < 100; i++)
		MUST(pwrite(file, page, sizeof(page), i * (off_t)sizeof(page)) == sizeof(page));
	MUST(fsync(file) == 0);
}

int main(int argc, char **argv)
{
	pthread_t other;
	sigset_t none;

	MUST(argc > 1);
	flood = number_in(argv[1]);
	leave_hanging_child();
	MUST(pthread_create(&other, NULL, make_flood, NULL) == 0);
	make_flood(NULL);
	MUST(pthread_join(other, NULL) == 0);
	if (argc > 2)
		write_file(argv[2]);
	for (int i = 0; i < 3; i++)
		nap(120);
	nap(700);
	sigemptyset(&none);
	MUST(sigtimedwait(&none, NULL, &(struct timespec){ 0, 600000000 }) < 0);
	return 0;
}
