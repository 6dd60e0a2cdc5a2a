/* A queue of batches, merged with the events that came out of order as it is emptied. */
#include "capture/reorder.h"

#define HELD_BATCHES_MAX 32

void reorder_free(struct reorder *reorder)
{
	for (size_t i = 0; i < reorder->queue.count; i++)
		batch_destroy(reorder->queue.items[i]);
	VECTOR_FREE(reorder->queue);
	if (reorder->early)
		batch_destroy(reorder->early);
}

/* Events that have gone out are kept alive as long as their batch, so that all ids stay valid. */
void reorder_keep(const struct reorder *reorder)
{
	for (size_t i = 0; i < reorder->queue.count; i++)
		batch_keep(reorder->queue.items[i]);
	if (reorder->early)
		batch_keep(reorder->early);
}

void reorder_add(struct reorder *reorder, const struct batch *batch, uint32_t event)
{
	size_t count = reorder->queue.count;

	if (!reorder->early) {
		reorder->early = batch_create(batch->trace);
		reorder->last_time = TIME_MIN;
	}
	if (batch->time[event] < reorder->last_time) {
		batch_copy(reorder->early, batch, event);
		return;
	}
	if (!count || reorder->queue.items[count - 1]->count >= BATCH_EVENTS)
		*VECTOR_ADD(reorder->queue) = batch_create(batch->trace);
	batch_copy(reorder->queue.items[reorder->queue.count - 1], batch, event);
	reorder->last_time = batch->time[event];
}

/* The time of the next event in the queue, or TIME_MAX. Drops the batches that are used up. */
static int64_t next_in_queue(struct reorder *reorder)
{
	struct batch **queue = reorder->queue.items;

	if (reorder->queue.count > 1 && reorder->next == queue[0]->count) {
		batch_destroy(queue[0]);
		memmove(queue, queue + 1, --reorder->queue.count * sizeof(struct batch *));
		reorder->next = 0;
	}
	if (!reorder->queue.count || reorder->next == queue[0]->count)
		return TIME_MAX;
	return queue[0]->time[reorder->next];
}

static void tidy_early(struct reorder *reorder)
{
	struct batch *before = reorder->early;

	if (reorder->next_early >= BATCH_EVENTS) {
		reorder->early = batch_create(before->trace);
		for (uint32_t i = reorder->next_early; i < before->count; i++)
			batch_copy(reorder->early, before, i);
		batch_destroy(before);
		reorder->next_early = 0;
	}
	batch_sort(reorder->early, reorder->next_early);
}

int64_t reorder_release(struct reorder *reorder, struct batch *out, int64_t limit)
{
	if (!reorder->early)
		return limit;
	tidy_early(reorder);
	if (reorder->queue.count > HELD_BATCHES_MAX)
		limit = MAX(limit, reorder->queue.items[2]->time[0]);
	for (;;) {
		const struct batch *early = reorder->early;
		int64_t queued = next_in_queue(reorder), time = queued;

		if (reorder->next_early < early->count)
			time = MIN(queued, early->time[reorder->next_early]);
		if (time >= limit)
			return limit;
		/* Over one batch, so that the queue shrinks even while each round adds one. */
		if (out->count >= 2 * BATCH_EVENTS && time > out->time[out->count - 1])
			return time;
		if (time == queued)
			batch_copy(out, reorder->queue.items[0], reorder->next++);
		else
			batch_copy(out, early, reorder->next_early++);
	}
}
