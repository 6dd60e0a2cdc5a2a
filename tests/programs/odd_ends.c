/*
 * usage: odd_ends CASE
 *
 * Processes that begin or end in a way that the kernel's tracepoints tell badly. See `cases`.
 */
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/wait.h>
#include <unistd.h>

#include "workload.h"

static char *const true_argv[] = { "true", NULL };
static pthread_t first_thread;

static void run_at(int directory, const char *name)
{
	int status;

	if (!fork())
		_exit(execveat(directory, name, true_argv, environ, *name ? 0 : AT_EMPTY_PATH));
	MUST(wait(&status) > 0 && status == 0);
}

/* /usr/bin/true three times, ./script twice, and a copy of true in memory. */
static void descriptors(void)
{
	int copy = memfd_create("copy", MFD_CLOEXEC);
	char link[32];

	run_at(open("/usr/bin/true", O_RDONLY | O_CLOEXEC), "");
	run_at(open("/usr/bin", O_RDONLY | O_CLOEXEC), "true");
	snprintf(link, sizeof(link), "/proc/self/fd/%d", open("/usr/bin/true", O_RDONLY));
	run_at(AT_FDCWD, link);
	run_at(dup2(open("script", O_RDONLY), 123), "");
	run_at(open(".", O_RDONLY), "script");
	MUST(sendfile(copy, open("/usr/bin/true", O_RDONLY), NULL, 1 << 24) > 0);
	run_at(copy, "");
}

static void *idle(void *unused)
{
	for (;;)
		pause();
	return unused;
}

static void start_idle_threads(void)
{
	pthread_t thread;

	for (int i = 0; i < 3; i++)
		MUST(!pthread_create(&thread, NULL, idle, NULL));
}

static void replaced(void)
{
	start_idle_threads();
	execv("/usr/bin/true", true_argv);
}

static void terminated(void)
{
	start_idle_threads();
	kill(getpid(), SIGTERM);
}

static void killed(void)
{
	start_idle_threads();
	kill(getpid(), SIGKILL);
}

static void *exit_later(void *unused)
{
	MUST(!pthread_join(first_thread, NULL));
	usleep(100000);
	exit(7);
}

static void leader_first(void)
{
	pthread_t thread;

	first_thread = pthread_self();
	MUST(!pthread_create(&thread, NULL, exit_later, NULL));
	pthread_exit(NULL);
}

static const struct {
	const char *name;
	void (*run)(void);
} cases[] = {
	{ "descriptors", descriptors }, { "returns", start_idle_threads },
	{ "replaced", replaced },       { "terminated", terminated },
	{ "killed", killed },           { "leader-first", leader_first },
};

int main(int argc, char **argv)
{
	MUST(argc == 2);
	for (size_t i = 0; i < sizeof(cases) / sizeof(*cases); i++) {
		if (!strcmp(cases[i].name, argv[1])) {
			cases[i].run();
			return 0;
		}
	}
	return 2;
}
