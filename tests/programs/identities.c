/*
 * Changes who a task is. Each stage is marked by a call of getsid() with the stage's number.
 *
 *   identities rename NAME...   takes each name in turn
 *   identities exec             a second thread calls exec
 *   identities name-thread      the first thread names itself, and then a second one
 *   identities reuse            two children, one after the other, get the same pid
 */
#include <linux/sched.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "workload.h"

#define FIRST_STAGE 5000000 /* beyond every pid */

static void mark(int stage, const char *name)
{
	MUST(!name || !prctl(PR_SET_NAME, name));
	getsid(FIRST_STAGE + stage);
}

static void *exec_from_thread(void *program)
{
	mark(1, "caller");
	execl("/proc/self/exe", program, "done", NULL);
	exit(1);
}

static pthread_barrier_t named;

static void *await_name(void *unused)
{
	pthread_barrier_wait(&named);
	mark(2, NULL);
	return NULL;
}

static void name_thread(void)
{
	pthread_t thread;

	MUST(!pthread_barrier_init(&named, NULL, 2));
	mark(0, "namer");
	MUST(!pthread_create(&thread, NULL, await_name, NULL));
	MUST(!pthread_setname_np(thread, "named"));
	mark(1, NULL);
	pthread_barrier_wait(&named);
	pthread_join(thread, NULL);
}

/* With a `pid` of 0, any will do. */
static pid_t run_child(pid_t pid, int stage, const char *name)
{
	struct clone_args args = { .exit_signal = SIGCHLD };

	if (pid) {
		args.set_tid = (unsigned long)&pid;
		args.set_tid_size = 1;
	}
	pid_t child = (pid_t)syscall(SYS_clone3, &args, sizeof(args));

	if (!child) {
		mark(stage, name);
		_exit(stage);
	}
	MUST(child > 0 && waitpid(child, NULL, 0) == child);
	return child;
}

int main(int argc, char **argv)
{
	pthread_t thread;

	MUST(argc >= 2);
	if (!strcmp(argv[1], "rename")) {
		for (int i = 2; i < argc; i++)
			mark(i - 2, argv[i]);
	} else if (!strcmp(argv[1], "exec")) {
		mark(0, "leader");
		MUST(!pthread_create(&thread, NULL, exec_from_thread, argv[0]));
		pause();
	} else if (!strcmp(argv[1], "name-thread")) {
		name_thread();
	} else if (!strcmp(argv[1], "reuse")) {
		run_child(run_child(0, 1, "first"), 2, "second");
	} else {
		mark(2, NULL);
	}
	return 0;
}
