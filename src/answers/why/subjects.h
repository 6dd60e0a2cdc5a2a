/*
 * Chooses what `why` explains. With --slowest or a condition on calls, each such call is a
 * subject. Otherwise it is the traced command, unless a filter names tasks, or else each thread.
 */
#pragma once

#include "answers/why/sched_history.h"

enum subject_kind {
	SUBJECT_THREAD,
	SUBJECT_COMMAND,
	SUBJECT_CALL,
	SUBJECT_STRETCH, /* the time that led up to something else */
};

/* A stretch of one thread's time. */
struct subject {
	enum subject_kind kind;
	task_info_id who;
	struct window window;
	string_id syscall, object; /* of a call */
	bool unfinished, began_earlier;
	bool is_cut;    /* the window has left out some of its time */
	bool idle;      /* the call waited for something to do */
	int64_t weight; /* the heaviest comes first */
};

struct subjects {
	VECTOR(struct subject) all;
};

struct subject_rule {
	size_t slowest; /* or 0 */
	bool busy;      /* leaves out the calls that were idle */
};

struct subject_chooser *subject_chooser_create(struct pipeline *pipeline,
					       struct sched_history *history,
					       struct subject_rule rule);
void subject_chooser_destroy(struct subject_chooser *chooser);
bool subjects_are_calls(const struct subject_chooser *chooser);

/* The history must have the batch's spans already. */
void subjects_add_batch(struct subject_chooser *chooser, const struct batch *batch);
void subjects_add_spans(struct subject_chooser *chooser, struct span_reader *reader,
			const struct span *spans, size_t count);
/* `busy` gets the slowest calls that were not idle, as far as `chosen` lacks them. */
void subjects_finish(struct subject_chooser *chooser, struct subjects *chosen,
		     struct subjects *busy);

/* For a row of `syscalls` or `unfinished`, with its path and peer if it has them. */
struct subject subject_of_call(const struct batch *batch, uint32_t result);
