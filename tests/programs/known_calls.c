/*
 * Makes the kernel calls that its arguments name, in their order:
 *   read BYTES      one read of /dev/zero
 *   mkdir PATH      which may fail
 *   getppid COUNT
 *   sleepers COUNT  that many threads, all inside read() at the same time
 */
#include <fcntl.h>
#include <pthread.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "workload.h"

#define THREAD_STACK_BYTES (128 << 10) /* the least that arm64 takes */

static int gate[2];
static long arrived;

static void *sleeper(void *unused)
{
	char byte;

	__atomic_add_fetch(&arrived, 1, __ATOMIC_SEQ_CST);
	MUST(read(gate[0], &byte, 1) == 0);
	return NULL;
}

static void run_sleepers(long count)
{
	pthread_t *threads = calloc((size_t)count, sizeof(*threads));
	pthread_attr_t small;

	MUST(threads && pipe(gate) == 0 && pthread_attr_init(&small) == 0);
	MUST(pthread_attr_setstacksize(&small, THREAD_STACK_BYTES) == 0);
	MUST(pthread_attr_setguardsize(&small, 0) == 0);
	for (long i = 0; i < count; i++)
		MUST(pthread_create(&threads[i], &small, sleeper, NULL) == 0);
	while (__atomic_load_n(&arrived, __ATOMIC_SEQ_CST) < count)
		usleep(1000);
	close(gate[1]);
	for (long i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
	free(threads);
}

static void read_zeros(long bytes)
{
	static char data[1 << 16];
	int fd = open("/dev/zero", O_RDONLY);

	MUST(bytes <= (long)sizeof(data) && read(fd, data, (size_t)bytes) == bytes);
	close(fd);
}

int main(int argc, char **argv)
{
	for (int i = 1; i + 1 < argc; i += 2) {
		long number = number_in(argv[i + 1]);

		if (!strcmp(argv[i], "read"))
			read_zeros(number);
		if (!strcmp(argv[i], "mkdir"))
			mkdir(argv[i + 1], 0751);
		if (!strcmp(argv[i], "sleepers"))
			run_sleepers(number);
		while (!strcmp(argv[i], "getppid") && number--)
			syscall(SYS_getppid);
	}
	return 0;
}
