/*
 * What `why` remembers of a trace, so that it can go back in time: what each thread did, who had
 * each CPU, and who handed each lock on. A few bytes hold a span, since equal spans share one
 * description, an activity.
 */
#pragma once

#include "answers/why/sleep_notes.h"
#include "select/window.h"
#include "stages/waits/spans.h"

enum activity_flag {
	ACTIVITY_UNFINISHED = 1,
	ACTIVITY_IN_KERNEL = 2, /* an uninterruptible sleep, or a call that may have been one */
	ACTIVITY_ON_LOCK = 4,
	ACTIVITY_BY_STACK = 8,    /* its kind is certain */
	ACTIVITY_NO_CONTEXT = 16, /* the trace does not say what woke it */
	ACTIVITY_QUEUER = 32,     /* `waker` only queued the work of `other`, who woke it later */
	ACTIVITY_AFTER_DISK = 64, /* its waker ran work that a disk's completion had queued */
	ACTIVITY_TIMED_OUT = 128, /* only of a call */
	ACTIVITY_FROM_CALL = 256, /* the thread was in this call, and that is all that is known */
	ACTIVITY_REPEATS = 512,   /* see stages/waits/repeats.h */
	ACTIVITY_SUMMED = 1024,
	ACTIVITY_ON_FILE = 2048, /* only of a call */
};

/* It is compared as bytes, so it has no padding. */
struct activity {
	uint64_t address;
	task_info_id who;
	task_info_id other; /* the worker or the queuer that `waker` is not */
	struct wake_source waker;
	string_id syscall, object, stack, user_stack;
	string_id
		cause_name; /* the cgroup that throttles it, or the handler or work that woke it */
	uint16_t cpu;       /* that it waits for */
	uint16_t flags;
	uint16_t traits;
	uint8_t state; /* an enum span_state */
	uint8_t wait;  /* an enum wait_kind */
};

/* It waits for something to do, and for nothing in particular. */
static inline bool activity_is_idle(const struct activity *activity)
{
	return activity->traits & WAIT_IDLE && activity->wait == WAIT_OTHER;
}

struct thread_history {
	struct timeline spans; /* of activities */
	struct timeline calls; /* the same, for a trace that has less than -e wait gives */
	task_info_id who;      /* the latest */
	task_info_id parent;
	int64_t born, exit_time; /* TIME_MIN and TIME_MAX if they are not in the trace */
	uint32_t number;
	int32_t parent_pid; /* or 0 */
	bool traced, killed;
	uint32_t recent[SPAN_STATES];
	struct sleep_notes notes;
};

struct sched_history {
	struct trace *trace;
	struct window window;
	int64_t foresight_ns;               /* how long after the window spans are still kept */
	VECTOR(struct activity) activities; /* by label */
	struct map labels;
	VECTOR(struct thread_history *) threads;
	struct map threads_by_task;
	VECTOR(struct thread_history *) threads_by_task_info;
	/* A label is a task_info_id, doubled, plus one if the task is not traced. */
	VECTOR(struct timeline) cpus;
	/* Each stretch ends when its label, a task_info_id, woke one of the lock's waiters. */
	VECTOR(struct timeline) locks;
	struct map locks_by_name;
	struct map youngest_children; /* by pid, those alive at the end; from sched_history_finish
					 on */
	VECTOR(struct window) losses;
	struct timeline gaps; /* the losses, from sched_history_finish on */
	uint64_t span_count;
	bool has_switches;
	bool takes_open_spans; /* while it is set, what is added only stands in until it has ended
				*/
};

void sched_history_init(struct sched_history *history, struct trace *trace);
void sched_history_free(struct sched_history *history);

void history_add_span(struct sched_history *history, const struct span *span);
/* `activity` is what a thread's call says about it. */
void history_add_call(struct sched_history *history, const struct activity *activity, int64_t start,
		      int64_t end);
void history_add_loss(struct sched_history *history, int64_t since, int64_t time);
/* Before any walk. More may be added afterwards. */
void sched_history_finish(struct sched_history *history);
/* Marks what it holds for trace_sweep. */
void sched_history_keep(const struct sched_history *history);

struct thread_history *history_add_thread(struct sched_history *history, task_info_id who);

/* An empty one is added for a thread that the trace only names. */
static inline struct thread_history *history_thread(struct sched_history *history, task_info_id who)
{
	struct thread_history *thread = *VECTOR_AT(history->threads_by_task_info, who);

	return LIKELY(thread) ? thread : history_add_thread(history, who);
}

static inline const struct activity *history_activity(const struct sched_history *history,
						      uint32_t label)
{
	return &history->activities.items[label];
}

/* Spans that begin from then on are not kept. */
static inline int64_t history_horizon(const struct sched_history *history)
{
	return saturating_add(history->window.until, history->foresight_ns);
}

/* The label of an activity, which is added if it is new. */
uint32_t history_label(struct sched_history *history, const struct activity *activity);
/* The youngest child that a thread's process has at the end; or TASK_INFO_NONE. */
task_info_id history_youngest_child(const struct sched_history *history, task_info_id who);
/* The hand-overs of the lock that an activity waits for; or NULL. */
struct timeline *history_lock(struct sched_history *history, const struct activity *activity);
/* The file, peer, futex, device or function of an activity, as text; or STRING_EMPTY. */
string_id activity_object(struct trace *trace, const struct activity *activity);
