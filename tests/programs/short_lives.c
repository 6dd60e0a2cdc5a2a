/* Starts that many threads, one after another. Each has a name of its own and opens another. */
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>

static void *live(void *number)
{
	char name[64];

	snprintf(name, sizeof(name), "t%ld", (long)number);
	prctl(PR_SET_NAME, name);
	snprintf(name, sizeof(name), "/dev/null/a-file-that-is-not-there-%ld", (long)number);
	open(name, O_RDONLY);
	return NULL;
}

int main(int argc, char **argv)
{
	long count = argc > 1 ? atol(argv[1]) : 0;
	pthread_t thread;

	for (long i = 0; i < count; i++)
		if (pthread_create(&thread, NULL, live, (void *)i) || pthread_join(thread, NULL))
			return 1;
	return 0;
}
