/*
 * Remembers in which chunk each task may have left a call open. It looks only at which types and
 * tasks a chunk has, so it costs nothing for each event.
 *
 * A task's state between system calls is settled by its last entry or return. So a chunk with any
 * such event of a task, or with its exit, looks back to the last chunk that had one.
 */
#include "store/lookback.h"

/* A trace without exits would have it remember every task that ever ran. */
#define TASKS_MAX (1 << 15)

struct note {
	type_id type;
	uint64_t task;
};

struct task_calls {
	uint64_t task;
	struct stretch last_call; /* the chunk; `first` is TIME_MAX for none */
	int64_t first_function;   /* any function since then may still be open */
};

struct lookback_tracker {
	VECTOR(struct note) notes;
	VECTOR(struct task_calls) tasks;
	struct map places;           /* in `tasks`, by task */
	struct task_calls forgotten; /* stands for all the tasks that there was no room for */
};

struct lookback_tracker *lookback_tracker_create(struct trace *trace)
{
	struct lookback_tracker *tracker = NEW(struct lookback_tracker);

	tracker->forgotten = (struct task_calls){ 0, { TIME_MAX, TIME_MIN }, TIME_MAX };
	return tracker;
}

void lookback_tracker_destroy(struct lookback_tracker *tracker)
{
	VECTOR_FREE(tracker->notes);
	VECTOR_FREE(tracker->tasks);
	map_free(&tracker->places);
	free(tracker);
}

static bool is_call(type_id type)
{
	return type == EVENT_SYSCALL_ENTRY || type == EVENT_SYSCALL_RETURN;
}

void lookback_note_key(struct lookback_tracker *tracker, type_id type, uint64_t task)
{
	if (is_call(type) || type == EVENT_FUNC_ENTRY || type == EVENT_FUNC_RETURN ||
	    type == EVENT_PROCESS_EXIT)
		*VECTOR_ADD(tracker->notes) = (struct note){ type, task };
}

static struct task_calls *calls_of(struct lookback_tracker *tracker, uint64_t task)
{
	uint64_t *place = map_at(&tracker->places, task, 0);

	if (!*place) {
		*VECTOR_ADD(tracker->tasks) = tracker->forgotten;
		*place = tracker->tasks.count;
		tracker->tasks.items[*place - 1].task = task;
	}
	return &tracker->tasks.items[*place - 1];
}

static void remove_task(struct lookback_tracker *tracker, struct task_calls *calls)
{
	uint64_t task = calls->task;

	*calls = tracker->tasks.items[--tracker->tasks.count];
	*map_at(&tracker->places, calls->task, 0) = (uint64_t)(calls - tracker->tasks.items) + 1;
	map_remove(&tracker->places, task, 0);
}

/* Keeps only the tasks that made a call in this chunk. */
static void forget_tasks(struct lookback_tracker *tracker, const struct span *span)
{
	struct task_calls *forgotten = &tracker->forgotten;

	for (size_t i = tracker->tasks.count; i--;) {
		struct task_calls *calls = &tracker->tasks.items[i];

		if (calls->last_call.first == span->first)
			continue;
		forgotten->last_call.first =
			MIN(forgotten->last_call.first, calls->last_call.first);
		forgotten->last_call.last = MAX(forgotten->last_call.last, calls->last_call.last);
		forgotten->first_function = MIN(forgotten->first_function, calls->first_function);
		remove_task(tracker, calls);
	}
}

static void look_back(struct lookback_tracker *tracker, struct lookback *lookback)
{
	struct stretch added = { TIME_MAX, TIME_MIN };

	for (size_t i = 0; i < tracker->notes.count; i++) {
		const struct note *note = &tracker->notes.items[i];
		const struct task_calls *calls = calls_of(tracker, note->task);
		struct stretch chunk = calls->last_call;

		if (note->type == EVENT_FUNC_ENTRY || note->type == EVENT_FUNC_RETURN) {
			lookback->since[FOLLOW_FUNCTIONS] =
				MIN(lookback->since[FOLLOW_FUNCTIONS], calls->first_function);
		} else if (chunk.first != TIME_MAX &&
			   (chunk.first != added.first || chunk.last != added.last)) {
			stretches_add(&lookback->calls, chunk);
			lookback->since[FOLLOW_CALLS] =
				MIN(lookback->since[FOLLOW_CALLS], chunk.first);
			added = chunk;
		}
	}
}

static void remember(struct lookback_tracker *tracker, const struct span *span)
{
	for (size_t i = 0; i < tracker->notes.count; i++) {
		const struct note *note = &tracker->notes.items[i];
		struct task_calls *calls = calls_of(tracker, note->task);

		if (is_call(note->type))
			calls->last_call = (struct stretch){ span->first, span->last };
		else if (note->type == EVENT_FUNC_ENTRY)
			calls->first_function = MIN(calls->first_function, span->first);
	}
	/* A task that has exited makes no more calls, but still runs kernel functions. */
	for (size_t i = 0; i < tracker->notes.count; i++) {
		if (tracker->notes.items[i].type != EVENT_PROCESS_EXIT)
			continue;
		struct task_calls *calls = calls_of(tracker, tracker->notes.items[i].task);

		if (calls->first_function == TIME_MAX)
			remove_task(tracker, calls);
	}
	if (tracker->tasks.count > TASKS_MAX)
		forget_tasks(tracker, span);
}

void lookback_end_chunk(struct lookback_tracker *tracker, struct span *span)
{
	look_back(tracker, &span->lookback);
	remember(tracker, span);
	tracker->notes.count = 0;
}
