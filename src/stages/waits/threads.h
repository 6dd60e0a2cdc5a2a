/*
 * The state of each thread and CPU, and the spans that its changes give.
 *
 * A scheduler's event names the other party by its tid alone, so a thread may be woken and run
 * before any event is stamped with it. Its spans are held until then. That is also when it turns
 * out whether the thread is traced at all, or was only seen beside one that is.
 *
 * ktrail's own recordings miss nothing about a traced thread, so its first event also says what
 * it did before: one that is woken was blocked. Nobody knows that of another tool's file.
 */
#pragma once

#include "base/pointer_map.h"
#include "stages/waits/repeats.h"
#include "stages/waits/spans.h"

#define RECENT_TIDS 1024

enum coverage {
	TRACES_SCOPE,      /* the members of a scope */
	TRACES_NEIGHBOURS, /* all threads, of which the members are the scope */
	TRACES_SYSTEM,
	TRACES_FOREIGN, /* all that it shows, with no promise that it shows all */
};

struct spans {
	struct span *items;
	size_t count, capacity;
};

struct sched_thread {
	int32_t tid;
	string_id comm; /* as another's event gave it */
	bool is_member;
	uint8_t reclaim_depth;
	/* From when its state may be inferred, or TIME_MAX. */
	int64_t traced_since;
	int64_t throttled_until; /* or 0 */
	struct span span;        /* the open one, without an end */
	struct spans held;
	struct repeat_watch repeat;
};

struct sched_cpu {
	struct sched_thread *current; /* NULL if it is idle, or not known */
	int64_t since;                /* its last switch, or TIME_MIN */
	task_info_id rival;           /* the last untraced task that left it while runnable */
	/* The last throttle that was spread over its queue. */
	int64_t throttled_until;
	string_id throttled_group;
};

struct sched_threads {
	struct trace *trace;
	enum coverage coverage;
	bool only_members; /* the others are only seen beside them */
	bool is_copy;      /* of some threads of such a trace, each from its first selected event */
	struct map by_tid; /* to a struct sched_thread, which never moves */
	struct sched_thread *recent[RECENT_TIDS];
	struct map unstamped; /* the tids of the recorder, which is no part of its trace */
	VECTOR(struct sched_cpu) cpus;
	int64_t gap_end; /* nothing is inferred from before it */
	struct spans ended, open;
	/* Unless NULL, called for each span that is added to `ended`. */
	void (*on_span)(struct sched_threads *threads, const struct span *span);
};

struct sched_thread *sched_thread_look_up(struct sched_threads *threads, int32_t tid);

/* The thread with this tid, which is added in an unknown state if it is new. Not for tid 0. */
static inline struct sched_thread *sched_thread(struct sched_threads *threads, int32_t tid)
{
	struct sched_thread *thread = threads->recent[(uint32_t)tid % RECENT_TIDS];

	return LIKELY(thread && thread->tid == tid) ? thread : sched_thread_look_up(threads, tid);
}

/* The same, but NULL if it is not there: one that is only named may have ended. */
static inline struct sched_thread *sched_thread_find(struct sched_threads *threads, int32_t tid)
{
	struct sched_thread *thread = threads->recent[(uint32_t)tid % RECENT_TIDS];

	return LIKELY(thread && thread->tid == tid)
		       ? thread
		       : pointer_find(&threads->by_tid, (uint32_t)tid, 0);
}

static inline bool thread_is_traced(const struct sched_threads *threads,
				    const struct sched_thread *thread)
{
	return thread->is_member || !threads->only_members;
}

/* An event is stamped with the thread. Its open span goes by that name and cgroup, from its start.
 */
void thread_identify(struct sched_threads *threads, struct sched_thread *thread, task_info_id who);
/* It is in the scope from this time on. */
void thread_admit(struct sched_threads *threads, struct sched_thread *thread, int64_t time);
/* Ends the open span, and opens one in this state. */
void thread_enter(struct sched_threads *threads, struct sched_thread *thread, enum span_state state,
		  int64_t time);
int64_t thread_inferable_since(const struct sched_threads *threads,
			       const struct sched_thread *thread);
/* An event shows that it has been in this state. Settles an open span that is unknown. */
void thread_infer(struct sched_threads *threads, struct sched_thread *thread, enum span_state state,
		  int64_t time);
/* An event is missing, so nothing is known from the open span's start up to this time. */
void thread_doubt(struct sched_thread *thread, int64_t time);
/* A new thread in an unknown state, in place of any other that had the tid. */
struct sched_thread *thread_begin(struct sched_threads *threads, int32_t tid, int64_t time,
				  task_info_id parent);
/* It has left the CPU for the last time. */
void thread_end(struct sched_threads *threads, struct sched_thread *thread, int64_t time);
/* Forgets a thread, with what it holds. */
void thread_remove(struct sched_threads *threads, struct sched_thread *thread);
/* A thread that calls exec takes over its leader's tid. */
void thread_move(struct sched_threads *threads, int32_t old_tid, int32_t new_tid, int64_t time);

/* Adds a span from outside the table: a stored one, or that of a thread which is not traced. */
void sched_threads_add_span(struct sched_threads *threads, const struct span *span);
/* A group is throttled on a CPU: so are its other threads that wait there. */
void sched_threads_throttle_queue(struct sched_threads *threads, unsigned cpu, string_id group,
				  int64_t time, int64_t until);
/* Events were lost from `since` up to `time`. */
void sched_threads_note_gap(struct sched_threads *threads, int64_t since, int64_t time);
/* Fills `open` with copies of the open spans, as if the trace ended at this time. */
void sched_threads_list_open(struct sched_threads *threads, int64_t time);
/* Ends every open span. */
void sched_threads_finish(struct sched_threads *threads, int64_t time);
/* Whether a span that began before this time is still open or held. */
bool sched_threads_open_before(const struct sched_threads *threads, int64_t time);
void sched_threads_keep(struct sched_threads *threads);
void sched_threads_free(struct sched_threads *threads);
