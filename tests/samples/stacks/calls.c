/* One fsync from each kind of place. The first argument says which, and each is a known chain. */
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define APART __attribute__((noinline, noclone))

static volatile long sink;

static inline __attribute__((always_inline)) void inlined(void)
{
	sink += fsync(-1);
}

APART static void inner(void)
{
	inlined();
	sink++;
}

APART static void outer(int bytes)
{
	volatile char room[bytes];

	room[0] = 0;
	inner();
	sink += room[0];
}

APART static void handler(int signal)
{
	inner();
	sink++;
}

APART static void interrupted(void)
{
	signal(SIGUSR1, handler);
	kill(getpid(), SIGUSR1);
	sink++;
}

APART static void *thread_main(void *unused)
{
	inner();
	return NULL;
}

APART static void recurse(int depth)
{
	volatile char room[1024];

	room[0] = 0;
	if (depth)
		recurse(depth - 1);
	else
		inner();
	sink += room[0];
}

/* Each library is unloaded before the next, which therefore gets its address. */
APART static void plug_in(const char *path, const char *function)
{
	void *library = dlopen(path, RTLD_NOW);

	((void (*)(void))dlsym(library, function))();
	dlclose(library);
}

/* push %rbp; mov %rsp,%rbp; call *%rdi; pop %rbp; ret */
APART static void run_made_code(void)
{
	static const char code[] = "\x55\x48\x89\xe5\xff\xd7\x5d\xc3";
	void *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	char path[64];

	memcpy(page, code, sizeof(code));
	mprotect(page, 4096, PROT_READ | PROT_EXEC);
	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
	FILE *map = fopen(path, "w");

	fprintf(map, "%lx 8 an earlier use\n%lx 8 JS:made up\n", (long)page, (long)page);
	fclose(map);
	puts(path);
	((void (*)(void (*)(void)))page)(inner);
	sink++;
}

APART static void ask_the_clock(void)
{
	struct timespec now;

	sink += clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
}

APART static void wait_for_input(void)
{
	char byte;

	sink += read(0, &byte, 1);
}

int main(int count, char **words)
{
	const char *place = words[1];
	pthread_t thread;

	if (!strcmp(place, "later")) {
		wait_for_input();
		place = "child";
	}
	if (!strcmp(place, "plain"))
		outer(count * 100);
	if (!strcmp(place, "signal"))
		interrupted();
	if (!strcmp(place, "thread") && !pthread_create(&thread, NULL, thread_main, NULL))
		pthread_join(thread, NULL);
	if (!strcmp(place, "child") && !fork())
		outer(count * 100);
	if (!strcmp(place, "deep"))
		recurse(200);
	for (int i = 2; !strcmp(place, "plugins") && i < count; i += 2)
		plug_in(words[i], words[i + 1]);
	if (!strcmp(place, "jit"))
		run_made_code();
	if (!strcmp(place, "clock"))
		ask_the_clock();
	wait(NULL);
	return 0;
}
