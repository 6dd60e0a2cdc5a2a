/* Nearly always every name is known, and a batch passes straight through. */
#include "capture/bpf/naming_queue.h"

#include <unistd.h>

/* Beyond it the recorder waits, and what the kernel then has no room for is counted as lost. */
#define HELD_EVENTS_MAX (1 << 20)
#define IDLE_WAIT_US 1000

void naming_queue_init(struct naming_queue *queue, struct unwinder *unwinder, uint64_t types)
{
	*queue = (struct naming_queue){ unwinder, types, .delivered_until = TIME_MIN };
	EACH_BIT(type, types)
		queue->fields[type] = (uint8_t)type_field(
			trace_type(unwinder->trace, (type_id)type), USER_STACK_FIELD);
}

void naming_queue_free(struct naming_queue *queue)
{
	for (size_t i = 0; i < queue->held.count; i++)
		batch_destroy(queue->held.items[i].batch);
	VECTOR_FREE(queue->held);
}

void naming_queue_keep(const struct naming_queue *queue)
{
	for (size_t i = 0; i < queue->held.count; i++)
		batch_keep(queue->held.items[i].batch);
}

static void name_stacks(const struct naming_queue *queue, struct batch *batch)
{
	EACH_BIT(type, queue->types) {
		unsigned field = queue->fields[type];

		if (!batch_has(batch, (type_id)type))
			continue;
		for (struct row row = { batch_rows(batch, (type_id)type) };
		     row.index < row.rows->count; row.index++)
			if (row_has(row, field))
				row_set(row, field,
					unwinder_name(queue->unwinder,
						      (string_id)row_value(row, field)));
	}
}

static void swap_contents(struct batch *a, struct batch *b)
{
	struct batch other = *a;

	*a = *b;
	*b = other;
}

static void hold(struct naming_queue *queue, struct batch *batch, int64_t limit)
{
	if (batch->count || !queue->held.count) {
		struct unnamed_batch *added = VECTOR_ADD(queue->held);

		queue->held_events += batch->count;
		added->batch = batch_create(batch->trace);
		added->ticket = namer_ticket(queue->unwinder->namer);
		swap_contents(added->batch, batch);
	}
	queue->held.items[queue->held.count - 1].limit = limit;
}

static bool is_ready(const struct naming_queue *queue, const struct unnamed_batch *held,
		     int64_t whole_before)
{
	return queue->held_events > HELD_EVENTS_MAX ||
	       (held->limit <= whole_before &&
		namer_has_served(queue->unwinder->namer, held->ticket));
}

/* Small batches are joined, so that the queue shrinks faster than it grows. */
static void release(struct naming_queue *queue, struct batch *batch, int64_t whole_before)
{
	struct unnamed_batch *first = queue->held.items, *held = first;

	for (; held < first + queue->held.count && batch->count < BATCH_EVENTS &&
	       is_ready(queue, held, whole_before);
	     held++) {
		queue->held_events -= held->batch->count;
		queue->delivered_until = held->limit;
		if (held == first)
			swap_contents(held->batch, batch);
		for (uint32_t i = 0; i < held->batch->count; i++)
			batch_copy(batch, held->batch, i);
		batch_destroy(held->batch);
	}
	queue->held.count -= (size_t)(held - first);
	memmove(first, held, queue->held.count * sizeof(*first));
}

/* A lower limit brings the next read at once, so the pause between reads is taken here. */
void naming_queue_pass(struct naming_queue *queue, struct batch *batch, int64_t *limit,
		       int64_t whole_before)
{
	struct namer *namer = queue->unwinder->namer;
	struct unnamed_batch fresh = { batch, *limit, namer_ticket(namer) };
	bool was_full = batch->count >= BATCH_EVENTS;

	if (*limit == TIME_MAX)
		namer_wait_for(namer, fresh.ticket);
	if (!queue->held.count && is_ready(queue, &fresh, whole_before)) {
		queue->delivered_until = *limit;
	} else {
		hold(queue, batch, *limit);
		release(queue, batch, whole_before);
		if (!was_full && !batch->count)
			usleep(IDLE_WAIT_US);
	}
	name_stacks(queue, batch);
	*limit = queue->delivered_until;
}
