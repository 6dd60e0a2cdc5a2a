/* A queue of batches, and the verdicts that its noted events wait for. */
#include "capture/bpf/deferred.h"

#include "base/units.h"

/* Past either of these an open verdict becomes a drop. */
#define HOLD_NS NS_PER_S
#define HELD_BATCHES_MAX 16

#define VERDICT_MASK 3U
#define ONE_NOTE 4U

void holdback_free(struct holdback *holdback)
{
	for (size_t i = 0; i < holdback->queue.count; i++) {
		batch_destroy(holdback->queue.items[i].batch);
		VECTOR_FREE(holdback->queue.items[i].notes);
	}
	VECTOR_FREE(holdback->queue);
	VECTOR_FREE(holdback->direct.notes);
	map_free(&holdback->verdicts);
}

static void keep_event(const struct batch *batch, uint32_t event)
{
	const struct event_type *type = trace_type(batch->trace, batch->type[event]);
	struct row row = batch_row(batch, event);

	trace_keep_actor(batch->trace, batch->actor[event]);
	EACH_BIT(field, row_present(row))
		if (kind_is_name(type->fields[field].kind))
			trace_keep_name(batch->trace, (string_id)row_value(row, (unsigned)field));
}

void holdback_keep(const struct holdback *holdback)
{
	for (size_t i = 0; i < holdback->used; i++) {
		const struct held_batch *held = &holdback->queue.items[i];

		for (size_t event = held->next_event; event < held->batch->count; event++)
			keep_event(held->batch, (uint32_t)event);
	}
}

static struct held_batch *last_held(struct holdback *holdback)
{
	return holdback->used ? &holdback->queue.items[holdback->used - 1] : &holdback->direct;
}

static struct held_batch *add_held(struct holdback *holdback, struct trace *trace)
{
	struct held_batch *held = VECTOR_AT(holdback->queue, holdback->used++);

	if (!held->batch)
		held->batch = batch_create(trace);
	return held;
}

struct batch *holdback_target(struct holdback *holdback, struct batch *out)
{
	holdback->direct.batch = out;
	if (holdback->used && last_held(holdback)->batch->count >= BATCH_EVENTS)
		add_held(holdback, out->trace);
	return last_held(holdback)->batch;
}

void holdback_note(struct holdback *holdback, uint64_t id)
{
	struct held_batch *held = last_held(holdback);

	*VECTOR_ADD(held->notes) = (struct held_note){ held->batch->count - 1, id };
	*map_at(&holdback->verdicts, id, 0) += ONE_NOTE;
}

void holdback_decide(struct holdback *holdback, uint64_t id, enum verdict verdict)
{
	uint64_t *state = map_find(&holdback->verdicts, id, 0);

	if (state && (*state & VERDICT_MASK) == VERDICT_OPEN)
		*state |= verdict;
}

/* Moves the events from the first noted one on out of the consumer's batch. */
static void take_back(struct holdback *holdback, struct batch *out)
{
	struct held_batch *direct = &holdback->direct, *held = add_held(holdback, out->trace);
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
static enum verdict settle_note(struct holdback *holdback, uint64_t id, bool overdue)
{
	if (overdue)
		holdback_decide(holdback, id, VERDICT_DROP);
	uint64_t *state = map_at(&holdback->verdicts, id, 0);
	enum verdict verdict = *state & VERDICT_MASK;

	if (verdict != VERDICT_OPEN && (*state -= ONE_NOTE) < ONE_NOTE)
		map_remove(&holdback->verdicts, id, 0);
	return verdict;
}

/* Returns false at an event that must wait. */
static bool release_first(struct holdback *holdback, struct batch *out, int64_t overdue_before)
{
	struct held_batch *held = &holdback->queue.items[0];

	for (; held->next_event < held->batch->count; held->next_event++) {
		uint32_t event = (uint32_t)held->next_event;
		enum verdict verdict = VERDICT_KEEP;

		if (held->next_note < held->notes.count &&
		    held->notes.items[held->next_note].event == event) {
			verdict = settle_note(holdback, held->notes.items[held->next_note].id,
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

static void recycle_first(struct holdback *holdback)
{
	struct held_batch *queue = holdback->queue.items, first = queue[0];

	batch_clear(first.batch);
	first.notes.count = first.next_event = first.next_note = 0;
	holdback->used--;
	memmove(queue, queue + 1, holdback->used * sizeof(*queue));
	queue[holdback->used] = first;
}

bool holdback_release(struct holdback *holdback, struct batch *out, int64_t *limit)
{
	bool waiting = false;

	if (holdback->direct.notes.count)
		take_back(holdback, out);
	/* More than one batch, so that the queue shrinks even while decoding adds one each time. */
	while (holdback->used && !waiting && out->count < 2 * BATCH_EVENTS) {
		bool forced = *limit == TIME_MAX || holdback->used > HELD_BATCHES_MAX;

		waiting = !release_first(holdback, out, forced ? TIME_MAX : *limit - HOLD_NS);
		if (!waiting)
			recycle_first(holdback);
	}
	const struct held_batch *first = holdback->queue.items;

	if (holdback->used && first->next_event < first->batch->count)
		*limit = MIN(*limit, first->batch->time[first->next_event]);
	return waiting;
}
