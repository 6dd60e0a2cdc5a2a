/*
 * The stage that divides each thread's time into spans: running, runnable, throttled, blocked or
 * unknown. A thread's spans come in order and leave no holes, from its birth or the trace's start
 * to its death or the trace's end. Those off the CPU are also the result `waits`.
 */
#pragma once

#include "event/wakeup.h"
#include "stages/pipeline.h"
#include "stages/waits/classify.h"

enum span_state {
	SPAN_UNKNOWN,
	SPAN_RUNNING,
	SPAN_RUNNABLE,
	SPAN_THROTTLED,
	SPAN_BLOCKED,
	SPAN_STATES,
};

/* What is known about a blocked span. */
struct sleep {
	struct wait_class class;
	string_id syscall, object, stack, user_stack;
	string_id work, interrupt; /* the function or the handler that woke it */
	uint64_t address;          /* of a futex */
	struct wake_source waker, queuer;
	int64_t woken_at; /* when the waker acted, which is at or before the span's end */
	int64_t queued_at;
	bool uninterruptible, for_io, is_lock;
	bool by_stack; /* the kind is certain */
	bool repeats;  /* see repeats.h; only after spans_want_repeats */
};

struct span {
	int64_t start, end;
	task_info_id who;
	task_info_id parent; /* if the thread is born at `start` */
	string_id limit;     /* the cgroup that throttles it, if known */
	uint16_t cpu;
	uint8_t state;  /* an enum span_state */
	uint8_t traits; /* WAIT_FOR_MEMORY and WAIT_MEMORY_LIMIT, while it reclaims */
	/* False for a thread that is only seen beside traced ones. It may not have run all the
	 * while. */
	bool traced;
	bool in_scope;      /* traced, and not as a mere neighbour */
	bool unfinished;    /* the trace ended first */
	bool ends_unwoken;  /* blocked until it ran, so it includes the wait for a CPU */
	bool summed;        /* it stands for many short ones, and its place is made up */
	struct sleep sleep; /* only in SPAN_BLOCKED */
};

/* The public names. */
extern const char *const span_state_names[SPAN_STATES];

/* Marks its names and task_infos for trace_sweep. */
void span_keep(struct trace *trace, const struct span *span);

/* Opens the stage, for spans without their `sleep`. Call it before pipeline_start. */
void spans_want_states(struct trace *trace);
/* The same, for whole spans. */
void spans_want(struct trace *trace);
/* The same, and it also reads the threads' calls, to tell which sleeps repeat. */
void spans_want_repeats(struct trace *trace);

/* Gives each span once. A zeroed one, with its pipeline set, is ready. */
struct span_reader {
	const struct pipeline *pipeline;
	uint64_t round;
	struct batch *probe; /* for the selector */
	VECTOR(bool) verdicts;
};

void span_reader_free(struct span_reader *reader);

/* The spans that have ended since the last call. Call it after each batch, and once at the end. */
const struct span *spans_read(struct span_reader *reader, size_t *count);

/* In place of those, the spans that are open after the last batch, up to `now`. */
const struct span *spans_read_open(struct span_reader *reader, int64_t now, size_t *count);
/*
 * Which of some spans touch the window and are of a thread that the filters select. Without a
 * filter by task that is a thread of the scope. Good until the next call.
 */
const bool *spans_select(struct span_reader *reader, struct trace *trace, const struct span *spans,
			 size_t count);

/* The file, peer, futex, device or function of a sleep, as text; or STRING_EMPTY. */
string_id sleep_object(struct trace *trace, const struct sleep *sleep);
