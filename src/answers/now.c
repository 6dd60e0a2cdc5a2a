/*
 * The threads go on running while they are read, one after another. So each is read until it has
 * slept through one reading, and a cycle of waits counts only if none of its threads has run since.
 */
#include "answers/now.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <sys/wait.h>

#include "capture/process_facts.h"
#include "event/stack.h"

#define TRIES 3

/* What the threads of one process have in common. */
struct process {
	struct inner_ids ids;
	struct decoded_call decoded;
	struct buffer text;
};

void moment_free(struct moment *moment)
{
	for (size_t i = 0; i < moment->threads.count; i++)
		free(moment->threads.items[i]);
	VECTOR_FREE(moment->threads);
	map_free(&moment->by_tid);
	inspector_free(&moment->inspector);
	containers_free(&moment->containers);
	if (moment->user_stacks)
		blocked_stacks_close(moment->user_stacks);
}

const char *thread_state_name(const struct thread_now *thread)
{
	switch (thread->status.state) {
	case 'R':
		return "running";
	case 'T':
	case 't':
		return "stopped";
	case 'Z':
	case 'X':
		return "exited";
	default:
		return "blocked";
	}
}

/* A line is "[<0>] name+0x5d/0xd0", perhaps followed by " [module]". */
static void read_kernel_stack(struct moment *moment, struct thread_now *thread,
			      struct wait_class *class)
{
	struct trace *trace = moment->inspector.trace;
	const char *line = inspect_file(&moment->inspector, thread->status.tid, "stack");
	VECTOR(stack_frame_id) frames = { 0 };

	if (!line && (errno == EACCES || errno == EPERM))
		moment->stacks_refused = true;
	while (line && (line = strstr(line, ">] "))) {
		const char *name = line + strlen(">] "), *module = name + strcspn(name, "[\n");
		size_t length = strcspn(name, "+ \n");
		struct stack_frame frame = { .name = names_add(&trace->names, name, length) };

		if (name[length] == '+')
			frame.address = strtoull(name + length + 1, NULL, 16);
		if (*module == '[')
			frame.module =
				names_add(&trace->names, module + 1, strcspn(module + 1, "]\n"));
		classify_sleeper_frame(class, trace_string(trace, frame.name)->text);
		*VECTOR_ADD(frames) = stack_frame_add(trace, &frame);
		line = module;
	}
	if (frames.count)
		thread->stack = stack_add(trace, frames.items, frames.count, false);
	else if (inspect_file(&moment->inspector, thread->status.tid, "wchan"))
		classify_sleeper_frame(class, moment->inspector.text.data);
	VECTOR_FREE(frames);
}

static struct awaited find_child(struct inspector *inspector, const struct thread_now *thread,
				 const struct thread_call *call, bool same_ids)
{
	AUTO_VALUE(pids_free) struct pids children = { 0 };
	bool by_type = !strcmp(call->arguments.type->name, "waitid");
	pid_t pid = (pid_t)call->arguments.values[by_type];

	if (pid > 0 && same_ids && (!by_type || call->arguments.values[0] == P_PID))
		return (struct awaited){ AWAITS_CHILD, pid };
	inspect_children(inspector, thread->status.pid, &children);
	if (children.all.count != 1)
		return (struct awaited){ 0 };
	return (struct awaited){ AWAITS_CHILD, children.all.items[0] };
}

static bool is_one_of(const char *name, const char *const *names)
{
	for (; *names; names++)
		if (!strcmp(name, *names))
			return true;
	return false;
}

#define IS_ONE_OF(name, ...) is_one_of(name, (const char *const[]){ __VA_ARGS__, NULL })

static struct awaited find_awaited(struct inspector *inspector, const struct process *process,
				   const struct thread_now *thread, const struct thread_call *call)
{
	const char *name = trace_string(inspector->trace, call->name)->text;
	int command = (int)call->arguments.values[1];

	if (IS_ONE_OF(name, "futex", "futex_time64"))
		return inspect_futex(inspector, thread->status.tid, call, &process->ids);
	if (IS_ONE_OF(name, "wait4", "waitpid", "waitid"))
		return find_child(inspector, thread, call, process->ids.same);
	if (!strcmp(name, "flock") ||
	    (IS_ONE_OF(name, "fcntl", "fcntl64") &&
	     (command == F_SETLKW || command == F_OFD_SETLKW || thread->wait == WAIT_FILE_LOCK)))
		return inspect_file_lock(inspector, &thread->status, call);
	return (struct awaited){ 0 };
}

static string_id decoded_object(const struct decoded_call *decoded)
{
	if (decoded->peer)
		return decoded->peer;
	return decoded->local ? decoded->local : decoded_path(decoded, 0);
}

/* Libraries mostly wait for one connection in this way, to be able to give up. */
static string_id polled_object(struct inspector *inspector, struct process *process, pid_t tid,
			       const struct call_arguments *call)
{
	struct pollfd one;

	if ((uint32_t)call->values[1] != 1 ||
	    inspect_memory(tid, call->values[0], &one, sizeof(one)) != sizeof(one))
		return STRING_EMPTY;
	decoded_begin(&process->decoded, call_type_find("read"));
	inspect_descriptor(inspector, tid, one.fd, 0, &process->decoded);
	return decoded_object(&process->decoded);
}

static string_id find_object(struct inspector *inspector, struct process *process,
			     const struct thread_now *thread, const struct call_arguments *call)
{
	struct buffer *text = &process->text;

	if (call->type->types[0] == ARG_POLLFDS)
		return polled_object(inspector, process, thread->status.tid, call);
	text->size = 0;
	if (thread->awaited.kind == AWAITS_CHILD)
		buffer_printf(text, "process %d", thread->awaited.tid);
	else if (thread->awaited.kind == AWAITS_THREAD)
		buffer_printf(text, "thread %d", thread->awaited.tid);
	else if (call->type->types[1] == ARG_FUTEX)
		buffer_printf(text, "%#" PRIx64, call->values[0]);
	else
		return decoded_object(&process->decoded);
	return trace_name(inspector->trace, buffer_string(text));
}

static void describe_call(struct inspector *inspector, struct process *process,
			  struct thread_now *thread, struct thread_call *call)
{
	inspect_arguments(inspector, thread->status.tid, call, &process->decoded);
	decoded_lend(&process->decoded, &call->arguments);
	process->text.size = 0;
	arguments_add(&process->text, arch_native(), &call->arguments);
	thread->syscall = call->name;
	thread->args = trace_name(inspector->trace, buffer_string(&process->text));
	thread->awaited = find_awaited(inspector, process, thread, call);
	thread->object = find_object(inspector, process, thread, &call->arguments);
}

/* A stopped thread still has the registers of the call that it has left. */
static void read_sleeper(struct moment *moment, struct process *process, struct thread_now *thread)
{
	struct inspector *inspector = &moment->inspector;
	bool stopped = !strcmp(thread_state_name(thread), "stopped");
	struct wait_class class = { 0 };
	struct thread_call call;

	if (!inspect_call(inspector, thread->status.tid, &call))
		thread->secret = errno == EACCES || errno == EPERM;
	read_kernel_stack(moment, thread, &class);
	if (moment->user_stacks && thread->chosen)
		thread->user_stack =
			blocked_stack(moment->user_stacks, thread->status.pid, thread->status.tid);
	if (call.name && (class.kind == WAIT_NONE || class.kind == WAIT_OTHER))
		class = classify_call(trace_string(inspector->trace, call.name)->text);
	thread->wait = class.kind == WAIT_NONE ? WAIT_OTHER : class.kind;
	if (stopped)
		thread->wait = WAIT_STOPPED;
	else if (call.name)
		describe_call(inspector, process, thread, &call);
}

static void read_thread(struct moment *moment, struct process *process, struct thread_now *thread)
{
	struct thread_now blank = *thread;

	for (int i = 0;
	     i < TRIES && inspect_status(&moment->inspector, blank.status.tid, &blank.status);
	     i++) {
		*thread = blank;
		if (strchr("RZX", thread->status.state))
			return;
		read_sleeper(moment, process, thread);
		if (inspect_still_asleep(&moment->inspector, &thread->status))
			return;
	}
	*thread = blank;
	thread->status.state =
		inspect_file(&moment->inspector, blank.status.tid, "comm") ? 'R' : 'X';
}

static struct thread_now *thread_of(const struct moment *moment, pid_t tid)
{
	const uint64_t *place = map_find(&moment->by_tid, (uint32_t)tid, 0);

	return place ? moment->threads.items[*place] : NULL;
}

static void read_process(struct moment *moment, pid_t pid, bool chosen)
{
	struct trace *trace = moment->inspector.trace;
	struct process process = { .ids.same = true, .decoded.trace = trace };
	AUTO_VALUE(pids_free) struct pids tids = { 0 };
	size_t first = moment->threads.count;
	string_id cgroup = process_cgroup(trace, pid);
	string_id container = container_in(&moment->containers, cgroup);
	struct thread_status status;

	inspect_threads(pid, &tids);
	for (size_t i = 0; i < tids.all.count; i++) {
		if (thread_of(moment, tids.all.items[i]) ||
		    !inspect_status(&moment->inspector, tids.all.items[i], &status))
			continue;
		struct thread_now *thread = NEW(struct thread_now);

		*thread = (struct thread_now){ status, cgroup, container, .chosen = chosen };
		*map_at(&moment->by_tid, (uint32_t)status.tid, 0) = moment->threads.count;
		*VECTOR_ADD(moment->threads) = thread;
		*map_at(&process.ids.tids, (uint32_t)status.inner_tid, 0) = (uint32_t)status.tid;
		process.ids.same &= status.inner_tid == status.tid;
	}
	for (size_t i = first; i < moment->threads.count; i++)
		read_thread(moment, &process, moment->threads.items[i]);
	map_free(&process.ids.tids);
	decoded_free(&process.decoded);
	buffer_free(&process.text);
}

/* The thread that alone can end this one's wait, or NULL. */
static struct thread_now *blocker_of(const struct thread_now *thread)
{
	if (!thread->next || thread->awaited.times_out)
		return NULL;
	/* Any thread of a process can release its file locks, or end it. */
	if ((thread->awaited.kind == AWAITS_FILE_LOCK || thread->awaited.kind == AWAITS_CHILD) &&
	    thread->next->status.threads > 1)
		return NULL;
	return thread->next;
}

static void confirm_cycle(struct moment *moment, struct thread_now *first)
{
	struct thread_now *thread = first;

	do {
		if (!inspect_still_asleep(&moment->inspector, &thread->status))
			return;
		thread = thread->next;
	} while (thread != first);
	for (; !thread->deadlocked; thread = thread->next)
		thread->deadlocked = true;
}

static void find_deadlocks(struct moment *moment)
{
	for (unsigned walk = 1; walk <= moment->threads.count; walk++) {
		struct thread_now *thread = moment->threads.items[walk - 1];

		for (; thread && !thread->walk; thread = blocker_of(thread))
			thread->walk = walk;
		if (thread && thread->walk == walk)
			confirm_cycle(moment, thread);
	}
}

void moment_take(struct moment *moment, const struct pids *pids)
{
	for (size_t i = 0; i < pids->all.count; i++)
		read_process(moment, pids->all.items[i], true);
	/* The list grows by the processes that are waited for. */
	for (size_t i = 0; i < moment->threads.count; i++) {
		struct thread_now *thread = moment->threads.items[i];

		if (!thread->awaited.tid || thread->awaited.gone)
			continue;
		if (!thread_of(moment, thread->awaited.tid))
			read_process(moment, thread->awaited.tid, false);
		thread->next = thread_of(moment, thread->awaited.tid);
	}
	find_deadlocks(moment);
}
