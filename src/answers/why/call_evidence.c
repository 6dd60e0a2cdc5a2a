/* Whatever comes from here is inferred, and `why` marks it as likely. */
#include "answers/why/call_evidence.h"

#include <errno.h>
#include <linux/futex.h>

#include "base/units.h"

/* A shorter call has probably not slept. */
#define SLEEPING_CALL_NS (100 * NS_PER_US)
/* From the entry of a call to the wake-up that it causes. An exit frees all memory first. */
#define WAKING_DELAY_NS (2 * NS_PER_MS)
#define EXIT_DELAY_NS (200 * NS_PER_MS)
#define NAME_IS_KNOWN 0x80

static const struct {
	const char *prefix;
	unsigned wakes;
} waking_calls[] = {
	{ "futex", BIT(WAKES_FUTEX) },
	{ "write", BIT(WAKES_READER) },
	{ "send", BIT(WAKES_READER) },
	{ "shutdown", BIT(WAKES_READER) },
	{ "close", BIT(WAKES_READER) | BIT(WAKES_FILE_LOCK) },
	{ "flock", BIT(WAKES_FILE_LOCK) },
	{ "fcntl", BIT(WAKES_FILE_LOCK) },
};

void call_evidence_want(struct trace *trace)
{
	trace_want(trace, EVENT_SYSCALL_ENTRY, BIT(SYSCALL_NAME) | BIT(SYSCALL_ARG1));
	trace_want(trace, RESULT_SYSCALLS,
		   BIT(SYSCALLS_NAME) | BIT(SYSCALLS_DURATION) | BIT(SYSCALLS_RET));
	if (!trace->info.surveyed || trace_type(trace, EVENT_FILE_READ)->total)
		trace_want(trace, RESULT_SYSCALLS, BIT(SYSCALLS_PATH));
}

static void note_wakers(struct call_evidence *evidence, unsigned wakes, task_info_id who,
			int64_t time)
{
	EACH_BIT(kind, wakes & (BIT(WAKING_CALLS) - 1)) {
		struct timeline *wakers = &evidence->wakers[kind];

		if (wakers->open.label != TASK_INFO_NONE)
			timeline_add(wakers, wakers->open.start, time, wakers->open.label);
		timeline_add_open(wakers, time, TIME_MAX, who);
	}
}

static NOT_INLINE void learn_name(struct call_evidence *evidence, const struct trace *trace,
				  string_id name)
{
	uint8_t *wakes = VECTOR_AT(evidence->wakes_by_name, name);

	for (size_t i = 0; !*wakes && i < ARRAY_COUNT(waking_calls); i++)
		if (!strncmp(trace_string(trace, name)->text, waking_calls[i].prefix,
			     strlen(waking_calls[i].prefix)))
			*wakes = (uint8_t)waking_calls[i].wakes;
	*wakes |= NAME_IS_KNOWN;
}

static void add_entry(struct call_evidence *evidence, const struct batch *batch, uint32_t event,
		      struct row entry)
{
	string_id name = (string_id)row_get(entry, SYSCALL_NAME);

	if (UNLIKELY(name >= evidence->wakes_by_name.count || !evidence->wakes_by_name.items[name]))
		learn_name(evidence, batch->trace, name);
	unsigned wakes = evidence->wakes_by_name.items[name];

	if (wakes == NAME_IS_KNOWN)
		return;
	int op = (int)row_get(entry, SYSCALL_ARG1) & FUTEX_CMD_MASK;

	if (!(wakes & BIT(WAKES_FUTEX)) ||
	    (op != FUTEX_WAIT_BITSET && !futex_op_is_lock((uint64_t)op)))
		note_wakers(evidence, wakes, batch->task_info[event], batch->time[event]);
}

/* A read of a file waits for no writer, unless that is a terminal or the like. */
static bool is_on_file(const struct batch *batch, struct row call)
{
	const char *path = trace_string(batch->trace, row_get(call, SYSCALLS_PATH))->text;

	return path[0] == '/' && strncmp(path, "/dev/pts/", strlen("/dev/pts/")) != 0;
}

static NOT_INLINE void add_call(struct sched_history *history, const struct batch *batch,
				uint32_t result)
{
	struct row row = batch_row(batch, result);
	bool unfinished = batch->type[result] == RESULT_UNFINISHED;
	int64_t duration = (int64_t)row_get(row, SYSCALLS_DURATION);
	string_id name = (string_id)row_get(row, SYSCALLS_NAME);
	struct wait_class class = classify_call(trace_string(batch->trace, name)->text);
	bool returned = !unfinished && row_has(row, SYSCALLS_RET);
	int64_t ret = returned ? (int64_t)row_value(row, SYSCALLS_RET) : -EINTR;
	struct activity activity = {
		.who = batch->task_info[result],
		.syscall = name,
		.flags = ACTIVITY_FROM_CALL | ACTIVITY_NO_CONTEXT,
		.traits = (uint16_t) class.traits,
		.state = SPAN_BLOCKED,
		.wait = (uint8_t)MAX(class.kind, WAIT_OTHER),
	};

	if (unfinished)
		activity.flags |= ACTIVITY_UNFINISHED;
	if (class.kind == WAIT_NONE)
		activity.flags |= ACTIVITY_IN_KERNEL;
	if (is_on_file(batch, row))
		activity.flags |= ACTIVITY_ON_FILE;
	if (ret == -ETIMEDOUT || (!ret && class.kind == WAIT_POLL && class.traits & WAIT_IDLE))
		activity.flags |= ACTIVITY_TIMED_OUT;
	history_add_call(history, &activity, batch->time[result],
			 saturating_add(batch->time[result], duration));
}

void call_evidence_add(struct call_evidence *evidence, struct sched_history *history,
		       const struct batch *batch)
{
	const struct batch in = *batch;
	struct rows *entries = batch_rows(batch, EVENT_SYSCALL_ENTRY);

	for (uint32_t i = 0; i < in.first_result; i++) {
		/* The history must hold each task that a label stands for. */
		if (!i || in.task_info[i] != in.task_info[i - 1])
			history_thread(history, in.task_info[i]);
		if (in.type[i] == EVENT_SYSCALL_ENTRY)
			add_entry(evidence, batch, i, (struct row){ entries, in.row[i] });
		else if (in.type[i] == EVENT_PROCESS_EXIT)
			note_wakers(evidence, BIT(WAKING_CALLS) - 1, in.task_info[i], in.time[i]);
	}
	for (uint32_t i = in.first_result; i < in.count; i++)
		if ((in.type[i] == RESULT_SYSCALLS || in.type[i] == RESULT_UNFINISHED) &&
		    (int64_t)row_get(batch_row(&in, i), SYSCALLS_DURATION) >= SLEEPING_CALL_NS)
			add_call(history, batch, i);
}

void call_evidence_free(struct call_evidence *evidence)
{
	for (size_t i = 0; i < WAKING_CALLS; i++)
		timeline_free(&evidence->wakers[i]);
	VECTOR_FREE(evidence->wakes_by_name);
}

/* WAKING_CALLS if no call of another thread is known to end such a sleep. */
static enum waking_call waking_call_for(const struct trace *trace, const struct activity *activity)
{
	switch (activity->wait) {
	case WAIT_FUTEX:
		return WAKES_FUTEX;
	case WAIT_FILE_LOCK:
		return WAKES_FILE_LOCK;
	case WAIT_CHILD:
		return WAKES_PARENT;
	case WAIT_PIPE:
	case WAIT_SOCKET:
	case WAIT_POLL:
		return WAKES_READER;
	default:
		return activity->flags & ACTIVITY_ON_FILE ||
				       strncmp(trace_string(trace, activity->syscall)->text, "read",
					       4)
			       ? WAKING_CALLS
			       : WAKES_READER;
	}
}

struct stretch likely_waker(struct call_evidence *evidence, const struct sched_history *history,
			    const struct activity *activity, struct stretch sleep)
{
	enum waking_call kind = waking_call_for(history->trace, activity);
	const struct stretch nobody = { 0 };

	if (kind == WAKING_CALLS)
		return nobody;
	struct stretch call = timeline_at(&evidence->wakers[kind], sleep.end - 1);
	int64_t allowed = kind == WAKES_PARENT ? EXIT_DELAY_NS : WAKING_DELAY_NS;

	if (call.label == LABEL_NONE || call.start <= sleep.start ||
	    saturating_add(call.start, allowed) < sleep.end ||
	    trace_task_info(history->trace, call.label)->task ==
		    trace_task_info(history->trace, activity->who)->task)
		return nobody;
	return call;
}
