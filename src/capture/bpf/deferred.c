/* A queue of batches, and the verdicts that its noted events wait for. */
#include "capture/bpf/deferred.h"

#include "base/units.h"

/* Past either of these an open verdict becomes a drop. */
#define HOLD_NS NS_PER_S
#define HELD_BATCHES_MAX 16

#define VERDICT_MASK 3U
#define ONE_NOTE 4U

void deferred_free(struct deferred *deferred)
{
	for (size_t i = 0; i < deferred->queue.count; i++) {
		batch_destroy(deferred->queue.items[i].batch);
		VECTOR_FREE(deferred->queue.items[i].notes);
	}
	VECTOR_FREE(deferred->queue);
	VECTOR_FREE(deferred->direct.notes);
	map_free(&deferred->verdicts);
}

static void keep_event(const struct batch *batch, uint32_t event)
{
	const struct event_type *type = trace_type(batch->trace, batch->type[event]);
	struct row row = batch_row(batch, event);

	trace_keep_task_info(batch->trace, batch->task_info[event]);
	EACH_BIT(field, row_present(row))
		if (kind_is_name(type->fields[field].kind))
			trace_keep_name(batch->trace, (string_id)row_value(row, (unsigned)field));
}

void deferred_keep(const struct deferred *deferred)
{
	for (size_t i = 0; i < deferred->used; i++) {
		const struct held_batch *held = &deferred->queue.items[i];

		for (size_t event = held->next_event; event < held->batch->count; event++)
			keep_event(held->batch, (uint32_t)event);
	}
}

static struct held_batch *last_held(struct deferred *deferred)
{
	return deferred->used ? &deferred->queue.items[deferred->used - 1] : &deferred->direct;
}

static struct held_batch *add_held(struct deferred *deferred, struct trace *trace)
{
	struct held_batch *held = VECTOR_AT(deferred->queue, deferred->used++);

	if (!held->batch)
		held->batch = batch_create(trace);
	return held;
}

struct batch *deferred_target(struct deferred *deferred, struct batch *out)
{
	deferred->direct.batch = out;
	if (deferred->used && last_held(deferred)->batch->count >= BATCH_EVENTS)
		add_held(deferred, out->trace);
	return last_held(deferred)->batch;
}

void deferred_note(struct deferred *deferred, uint64_t id)
{
	struct held_batch *held = last_held(deferred);

	*VECTOR_ADD(held->notes) = (struct held_note){ held->batch->count - 1, id };
	*map_at(&deferred->verdicts, id, 0) += ONE_NOTE;
}

void deferred_decide(struct deferred *deferred, uint64_t id, enum verdict verdict)
{
	uint64_t *state = map_find(&deferred->verdicts, id, 0);

	if (state && (*state & VERDICT_MASK) == VERDICT_OPEN)
		*state |= verdict;
}

/* Moves the events from the first noted one on out of the consumer's batch. */
static void take_back(struct deferred *deferred, struct batch *out)
{
	struct held_batch *direct = &deferred->direct, *held = add_held(deferred, out->trace);
	uint32_t first = direct->notes.items[0].event;

	for (uint32_t event = first; event < out->count; event++)
		batch_copy(held->batch, out, event);
	for (size_t i = 0; i < direct->notes.count; i++)
		*VECTOR_ADD(held->notes) = (struct held_note){ direct->notes.items[i].event - first,
							       direct->notes.items[i].id };
	direct->notes.count = 0;
	out->count = first;
}

/* Uses up a note, unless its verdict is open and may stay so. */
static enum verdict settle_note(struct deferred *deferred, uint64_t id, bool overdue)
{
	if (overdue)
		deferred_decide(deferred, id, VERDICT_DROP);
	uint64_t *state = map_at(&deferred->verdicts, id, 0);
	enum verdict verdict = *state & VERDICT_MASK;

	if (verdict != VERDICT_OPEN && (*state -= ONE_NOTE) < ONE_NOTE)
		map_remove(&deferred->verdicts, id, 0);
	return verdict;
}

/* Returns false at an event that must wait. */
static bool release_first(struct deferred *deferred, struct batch *out, int64_t overdue_before)
{
	struct held_batch *held = &deferred->queue.items[0];

	for (; held->next_event < held->batch->count; held->next_event++) {
		uint32_t event = (uint32_t)held->next_event;
		enum verdict verdict = VERDICT_KEEP;

		if (held->next_note < held->notes.count &&
		    held->notes.items[held->next_note].event == event) {
			verdict = settle_note(deferred, held->notes.items[held->next_note].id,
					      held->batch->time[event] < overdue_before);
			if (verdict == VERDICT_OPEN)
				return false;
			held->next_note++;
		}
		if (verdict == VERDICT_KEEP)
			batch_copy(out, held->batch, event);
	}
	return true;
}

static void recycle_first(struct deferred *deferred)
{
	struct held_batch *queue = deferred->queue.items, first = queue[0];

	batch_clear(first.batch);
	first.notes.count = first.next_event = first.next_note = 0;
	deferred->used--;
	memmove(queue, queue + 1, deferred->used * sizeof(*queue));
	queue[deferred->used] = first;
}

bool deferred_release(struct deferred *deferred, struct batch *out, int64_t *limit)
{
	bool waiting = false;

	if (deferred->direct.notes.count)
		take_back(deferred, out);
	/* More than one batch, so that the queue shrinks even while decoding adds one each time. */
	while (deferred->used && !waiting && out->count < 2 * BATCH_EVENTS) {
		bool forced = *limit == TIME_MAX || deferred->used > HELD_BATCHES_MAX;

		waiting = !release_first(deferred, out, forced ? TIME_MAX : *limit - HOLD_NS);
		if (!waiting)
			recycle_first(deferred);
	}
	const struct held_batch *first = deferred->queue.items;

	if (deferred->used && first->next_event < first->batch->count)
		*limit = MIN(*limit, first->batch->time[first->next_event]);
	return waiting;
}
