/*
 * usage: cgroup_moves A B C, the folders of three cgroups.
 * A process with a second thread moves to A and then to B, and then starts a child in C. At each
 * step that thread, or the child, opens a path under /mark/.
 */
#include <fcntl.h>
#include <linux/sched.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static pthread_barrier_t step;

static void *mark_each_step(void *unused)
{
	static const char *const marks[] = { "/mark/thread-in-a", "/mark/thread-in-b" };

	for (int i = 0; i < 2; i++) {
		pthread_barrier_wait(&step);
		open(marks[i], O_RDONLY);
		pthread_barrier_wait(&step);
	}
	return NULL;
}

int main(int count, char **words)
{
	struct clone_args child = { .flags = CLONE_INTO_CGROUP, .exit_signal = SIGCHLD };
	pthread_t thread;

	if (count != 4)
		return 2;
	pthread_barrier_init(&step, NULL, 2);
	pthread_create(&thread, NULL, mark_each_step, NULL);
	for (int i = 1; i <= 2; i++) {
		if (dprintf(openat(open(words[i], O_PATH), "cgroup.procs", O_WRONLY), "0") < 0)
			return 1;
		pthread_barrier_wait(&step);
		pthread_barrier_wait(&step);
	}
	pthread_join(thread, NULL);
	child.cgroup = (unsigned)open(words[3], O_PATH);
	if (syscall(SYS_clone3, &child, sizeof(child)) == 0)
		_exit(open("/mark/born-in-c", O_RDONLY) >= 0);
	return wait(NULL) < 0;
}
