/* Finds threads, and sets the pid filters. */
#include "capture/ftrace/task_scope.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/map.h"
#include "base/textfile.h"

#define INITIAL_PID_NAMESPACE 0xeffffffcU
#define WAIT_EVENT "sched/sched_process_wait"

void task_scope_free(struct task_scope *scope)
{
	VECTOR_FREE(scope->threads);
}

static void add_thread(struct task_scope *scope, pid_t pid, const char *tid)
{
	AUTO(free) char *path = memory_format("/proc/%d/task/%s/stat", pid, tid);
	AUTO_VALUE(buffer_free) struct buffer stat = { 0 };
	struct error ignored;

	if (textfile_read(AT_FDCWD, path, &stat, &ignored) < 0)
		return;
	/* "TID (COMM) STATE PPID ...", where the name may hold anything. */
	const char *open = strchr(stat.data, '('), *close = strrchr(stat.data, ')');

	if (!open || !close || strlen(close) < 5)
		return;
	struct scoped_thread *thread = VECTOR_ADD(scope->threads);

	thread->tid = (pid_t)strtol(tid, NULL, 10);
	thread->pid = pid;
	thread->ppid = (pid_t)strtol(close + 4, NULL, 10);
	snprintf(thread->comm, sizeof(thread->comm), "%.*s", (int)(close - open - 1), open + 1);
}

static void add_process(struct task_scope *scope, pid_t pid)
{
	AUTO(free) char *path = memory_format("/proc/%d/task", pid);
	AUTO_VALUE(strings_free) struct strings tids = folders_matching(AT_FDCWD, path, "[0-9]*");

	for (size_t i = 0; i < tids.count; i++)
		add_thread(scope, pid, tids.items[i]);
}

int task_scope_add(struct task_scope *scope, pid_t pid, struct error *err)
{
	AUTO(free) char *path = memory_format("/proc/%d/status", pid);
	pid_t leader = (pid_t)tracefs_number(AT_FDCWD, path, "\nTgid:");
	size_t before = scope->threads.count;

	for (size_t i = 0; i < before; i++)
		if (scope->threads.items[i].pid == leader)
			return 0;
	if (leader)
		add_process(scope, leader);
	return scope->threads.count > before ? 0 : error_set(err, "there is no process %d", pid);
}

void task_scope_add_all(struct task_scope *scope)
{
	AUTO_VALUE(strings_free)
	struct strings pids = folders_matching(AT_FDCWD, "/proc", "[0-9]*");

	for (size_t i = 0; i < pids.count; i++)
		add_process(scope, (pid_t)strtol(pids.items[i], NULL, 10));
}

void task_scope_add_descendants(struct task_scope *scope)
{
	AUTO_VALUE(task_scope_free) struct task_scope all = { 0 };
	AUTO_VALUE(map_free) struct map pids = { 0 }, tids = { 0 };
	size_t taken = 0;

	task_scope_add_all(&all);
	/* Pids wrap, so a child may be listed before its parent: go on until nothing is added. */
	while (taken < scope->threads.count) {
		for (; taken < scope->threads.count; taken++) {
			map_at(&pids, (uint64_t)scope->threads.items[taken].pid, 0);
			map_at(&tids, (uint64_t)scope->threads.items[taken].tid, 0);
		}
		for (size_t i = 0; i < all.threads.count; i++) {
			const struct scoped_thread *thread = &all.threads.items[i];

			/* The recorder may well have been started by the shell that it traces. */
			if (map_find(&pids, (uint64_t)thread->ppid, 0) && thread->pid != getpid() &&
			    !map_find(&tids, (uint64_t)thread->tid, 0))
				*VECTOR_ADD(scope->threads) = *thread;
		}
	}
}

bool pids_need_translation(void)
{
	struct stat namespace;

	return stat("/proc/self/ns/pid", &namespace) == 0 &&
	       namespace.st_ino != INITIAL_PID_NAMESPACE;
}

/* Under a name that nobody else has, so that only these calls are traced. */
static int wait_for_each(const struct task_scope *scope, const struct instance *instance,
			 struct error *err)
{
	char old_name[16], name[16], filter[40];

	snprintf(name, sizeof(name), "ktrail%08x", arc4random());
	snprintf(filter, sizeof(filter), "comm == \"%s\"", name);
	if (instance_set_event(instance, WAIT_EVENT, "filter", filter, err) < 0 ||
	    instance_set_event(instance, WAIT_EVENT, "enable", "1", err) < 0 ||
	    instance_switch(instance, true, err) < 0)
		return -1;
	prctl(PR_GET_NAME, old_name);
	prctl(PR_SET_NAME, name);
	for (size_t i = 0; i < scope->threads.count; i++)
		waitid(P_PID, (id_t)scope->threads.items[i].tid, &(siginfo_t){ 0 },
		       WEXITED | WNOHANG | WNOWAIT);
	prctl(PR_SET_NAME, old_name);
	if (instance_switch(instance, false, err) < 0 ||
	    instance_set_event(instance, WAIT_EVENT, "enable", "0", err) < 0)
		return -1;
	return instance_set_event(instance, WAIT_EVENT, "filter", "0", err);
}

/*
 * tracefs knows only the initial namespace's ids, and no call tells them to a container. But the
 * tracepoint in waitid() records the id of whatever thread it is asked about.
 */
int task_scope_translate(struct task_scope *scope, const struct instance *instance,
			 struct error *err)
{
	AUTO_VALUE(buffer_free) struct buffer text = { 0 };

	for (size_t i = 0; i < scope->threads.count; i++)
		scope->threads.items[i].kernel_tid = scope->threads.items[i].tid;
	if (!scope->threads.count || !pids_need_translation())
		return 0;
	if (wait_for_each(scope, instance, err) < 0 ||
	    textfile_read(instance->folder, "trace", &text, err) < 0)
		return -1;
	const char *at = text.data;

	for (size_t i = 0; i < scope->threads.count; i++) {
		at = strstr(at, " pid=");
		if (!at)
			return error_set(err,
					 "cannot learn the kernel's ids for this pid namespace");
		at += strlen(" pid=");
		scope->threads.items[i].kernel_tid = (pid_t)strtol(at, NULL, 10);
	}
	return tracefs_set(instance->folder, "trace", "", err);
}

int task_scope_apply(const struct task_scope *scope, const struct instance *instance,
		     enum scope_rule rule, struct error *err)
{
	AUTO_VALUE(buffer_free) struct buffer tids = { 0 };
	const char *follow = rule == SCOPE_AND_CHILDREN ? "1" : "0";
	int folder = instance->folder;

	for (size_t i = 0; i < scope->threads.count; i++)
		if (scope->threads.items[i].kernel_tid)
			buffer_printf(&tids, "%d\n", scope->threads.items[i].kernel_tid);
	if (scope->threads.count && !tids.size)
		return error_set(err, "the process to trace has ended");
	if (rule == SCOPE_NO_FUNCTIONS)
		return tracefs_set(folder, "set_ftrace_notrace_pid", buffer_string(&tids), err);
	if (tracefs_set(folder, "options/event-fork", follow, err) < 0 ||
	    tracefs_set(folder, "set_event_pid", buffer_string(&tids), err) < 0)
		return -1;
	if (!instance->traces_functions)
		return 0;
	if (tracefs_set(folder, "options/function-fork", follow, err) < 0)
		return -1;
	return tracefs_set(folder, "set_ftrace_pid", tids.data, err);
}

/* The kernel lists a thread until it is reaped. In a container its ids cannot be looked up. */
bool task_scope_lives(const struct instance *instance)
{
	AUTO_VALUE(buffer_free) struct buffer tids = { 0 };
	struct error ignored;

	if (textfile_read(instance->folder, "set_event_pid", &tids, &ignored) < 0)
		return false;
	for (char *rest = tids.data, *tid; (tid = next_line(&rest)) && *tid;) {
		AUTO(free) char *path = memory_format("/proc/%s/status", tid);

		if (pids_need_translation() || (tracefs_has(AT_FDCWD, path) &&
						!tracefs_mentions(AT_FDCWD, path, "\nState:\tZ")))
			return true;
	}
	return false;
}
