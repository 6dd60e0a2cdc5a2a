/* What the recorder knows about each thread: who it is, and which system call it is in. */
#pragma once

#include "capture/bpf/record.h"
#include "event/tasks.h"

struct pending_call {
	int64_t time;
	uint32_t number;
	unsigned shape;
	string_id name; /* STRING_EMPTY if the thread is in no call that the recorder saw begin */
	bool has_file;
	string_id path;
	struct file_use file;
};

struct thread {
	uint32_t tid;
	task_info_id task_info;
	unsigned flags; /* enum task_flag */
	bool is_listed; /* among the callers of struct disks */
	struct pending_call call;
	int64_t began_at; /* when and where its next entry was, if that comes late; or 0 */
	uint16_t began_on;
	uint64_t address, start_ns;
	int64_t exit_time; /* or 0 */
};

#define RECENT_THREADS 256

struct threads {
	struct trace *trace;
	struct tasks *tasks;
	struct map by_tid; /* to a struct thread, which never moves */
	struct thread *recent[RECENT_THREADS];
	int64_t last_sweep;
	size_t exits; /* since then */
};

void threads_free(struct threads *threads);

struct thread *threads_look_up(struct threads *threads, uint32_t tid);

/* A thread that was never introduced gets a task_info without a name. */
static inline struct thread *threads_get(struct threads *threads, uint32_t tid)
{
	struct thread *thread = threads->recent[tid % RECENT_THREADS];

	return LIKELY(thread && thread->tid == tid) ? thread : threads_look_up(threads, tid);
}

/* Takes in what the kernel says about a thread, which may be a new one with an old tid. */
struct thread *threads_introduce(struct threads *threads, const struct thread_facts *info,
				 string_id cgroup, int64_t time);

/* Now and then frees the threads that have exited. None may be held across this. */
void threads_sweep(struct threads *threads, int64_t time);
void threads_keep(const struct threads *threads);

/* The name in a field of the kernel's, which need not end in a NUL. */
static inline string_id name_in_field(struct trace *trace, const char *field, size_t size)
{
	return names_add(&trace->names, field, strnlen(field, size));
}
