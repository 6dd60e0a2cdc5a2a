/*
 * Finds the origin of each I/O and request: the earliest time that must be read to know all of it.
 *
 * Live capture numbers them from one rising sequence, so the highest number of each chunk tells
 * where a number first appeared, and nothing is kept for each I/O. Only one that depends on
 * something from an earlier chunk is noted by itself: a request that carries an older I/O, an I/O
 * with an older parent, or a flush that serves older requests.
 *
 * Events without those numbers are matched by their position, with any earlier event. A chunk that
 * has one looks back to the start.
 */
#include "store/block_lookback.h"

#include "base/search.h"

#define STEPS_MAX 1024
#define OLDER_MAX 16384
#define NONE TIME_MAX

/* The numbers up to `highest`, and above the step before, have this origin or a later one. */
struct step {
	uint64_t highest;
	int64_t origin;
};

struct device_state {
	int64_t last_queued;   /* in an earlier chunk or this one; or NONE */
	int64_t flush_waiters; /* the origin of the requests that the next flush serves; or NONE */
};

struct block_lookback {
	VECTOR(struct step) steps;
	uint64_t highest;
	struct map older[2]; /* by number, the origins before their step's; the newer half first */
	struct map device_places;
	VECTOR(struct device_state) devices;
	int64_t since[FOLLOW_KINDS]; /* of the open chunk */
};

static void begin_chunk(struct block_lookback *tracker)
{
	for (int kind = 0; kind < FOLLOW_KINDS; kind++)
		tracker->since[kind] = NONE;
}

struct block_lookback *block_lookback_create(void)
{
	struct block_lookback *tracker = NEW(struct block_lookback);

	begin_chunk(tracker);
	return tracker;
}

void block_lookback_destroy(struct block_lookback *tracker)
{
	VECTOR_FREE(tracker->steps);
	VECTOR_FREE(tracker->devices);
	map_free(&tracker->older[0]);
	map_free(&tracker->older[1]);
	map_free(&tracker->device_places);
	free(tracker);
}

static void look_back(struct block_lookback *tracker, enum follow kind, int64_t time)
{
	tracker->since[kind] = MIN(tracker->since[kind], time);
}

/* NULL for a number that is new in the open chunk. */
static struct step *step_of(const struct block_lookback *tracker, uint64_t number)
{
	struct step *steps = tracker->steps.items;
	size_t count = tracker->steps.count;

	if (LIKELY(!count || number > steps[count - 1].highest))
		return NULL;
	return &steps[COUNT_WHILE(count, i, steps[i].highest < number)];
}

/* NONE if it is all in the open chunk. */
static int64_t origin_of(struct block_lookback *tracker, uint64_t number)
{
	if (!number)
		return NONE;
	const struct step *step = step_of(tracker, number);
	int64_t origin = step ? step->origin : NONE;

	tracker->highest = MAX(tracker->highest, number);
	for (size_t i = 0; i < ARRAY_COUNT(tracker->older); i++) {
		const uint64_t *older = map_find(&tracker->older[i], number, 0);

		if (older)
			origin = MIN(origin, (int64_t)*older);
	}
	return origin;
}

static struct device_state *device_of(struct block_lookback *tracker, struct row row)
{
	uint64_t *place = map_at(&tracker->device_places, row_get(row, BLOCK_DEVICE), 0);

	if (!*place) {
		*VECTOR_ADD(tracker->devices) = (struct device_state){ NONE, NONE };
		*place = tracker->devices.count;
	}
	return &tracker->devices.items[*place - 1];
}

/* A request waits for a flush if it asks for one, or is not done though its data is. */
static int64_t follow_flushes(struct block_lookback *tracker, const struct batch *batch,
			      uint32_t event, int64_t origin)
{
	struct row row = batch_row(batch, event);
	type_id type = batch->type[event];
	const char *letters = trace_string(batch->trace, row_get(row, BLOCK_RW))->text;

	if ((type == EVENT_BLOCK_GETRQ && strchr(letters, 'F')) ||
	    (type == EVENT_BLOCK_COMPLETE && !row_get(row, BLOCK_LAST))) {
		struct device_state *device = device_of(tracker, row);

		device->flush_waiters = MIN(device->flush_waiters, MIN(origin, batch->time[event]));
	} else if (type == EVENT_BLOCK_ISSUE && !row_get(row, BLOCK_BYTES) && letters[0] == 'F' &&
		   !strchr(letters, 'W')) {
		struct device_state *device = device_of(tracker, row);

		origin = MIN(origin, device->flush_waiters);
		device->flush_waiters = NONE;
	}
	return origin;
}

static bool is_about_io(type_id type, struct row row)
{
	if (type == EVENT_BLOCK_COMPLETE)
		return row_get(row, BLOCK_IO) && !row_get(row, BLOCK_REQUEST);
	return type == EVENT_BLOCK_QUEUE || type == EVENT_BLOCK_SPLIT || type == EVENT_BLOCK_REMAP;
}

static void add_block_event(struct block_lookback *tracker, const struct batch *batch,
			    uint32_t event)
{
	struct row row = batch_row(batch, event);
	type_id type = batch->type[event];
	uint64_t number = row_get(row, is_about_io(type, row) ? BLOCK_IO : BLOCK_REQUEST);
	int64_t own = origin_of(tracker, number), origin = own;

	if (type == EVENT_BLOCK_QUEUE) {
		struct device_state *device = device_of(tracker, row);

		look_back(tracker, FOLLOW_QUEUES, device->last_queued);
		device->last_queued = batch->time[event];
		origin = origin_of(tracker, row_get(row, QUEUE_PARENT));
	} else if (type == EVENT_BLOCK_GETRQ) {
		origin = origin_of(tracker, row_get(row, BLOCK_IO));
	} else if (type == EVENT_BLOCK_BACKMERGE || type == EVENT_BLOCK_FRONTMERGE) {
		origin = origin_of(
			tracker, row_get(row, row_has(row, BLOCK_IO) ? BLOCK_IO : MERGE_ABSORBED));
	}
	origin = follow_flushes(tracker, batch, event, MIN(origin, own));
	if (number && origin < own)
		*map_at(&tracker->older[0], number, 0) = (uint64_t)origin;
	look_back(tracker, FOLLOW_BLOCK, number ? origin : TIME_MIN);
}

void block_lookback_add(struct block_lookback *tracker, const struct batch *batch, uint32_t first,
			uint32_t end)
{
	for (uint32_t i = first; i < end; i++) {
		type_id type = batch->type[i];

		if (type >= EVENT_BLOCK_QUEUE && type < EVENT_BLOCK_PLUG) {
			add_block_event(tracker, batch, i);
		} else if (type == EVENT_BLOCK_EXTENT) {
			look_back(tracker, FOLLOW_BLOCK,
				  origin_of(tracker, row_get(batch_row(batch, i), EXTENT_IO)));
		} else if (type == EVENT_FILE_READ) {
			struct row row = batch_row(batch, i);
			int64_t duration = (int64_t)row_get(row, FILE_DURATION);

			/* A pipe or a terminal may keep its reader for hours, but has no disk. */
			if (row_has(row, FILE_OFFSET) || !row_has(row, FILE_FD))
				look_back(tracker, FOLLOW_READS,
					  wrapping_sub(batch->time[i], duration));
		}
	}
}

/* Joins the older half in pairs. The newer steps, which nearly all events ask for, stay exact. */
static void join_old_steps(struct block_lookback *tracker)
{
	struct step *steps = tracker->steps.items;
	const size_t pairs = STEPS_MAX / 4;

	for (size_t i = 0; i < pairs; i++)
		steps[i] = (struct step){ steps[2 * i + 1].highest,
					  MIN(steps[2 * i].origin, steps[2 * i + 1].origin) };
	memmove(steps + pairs, steps + 2 * pairs, (STEPS_MAX - 2 * pairs) * sizeof(*steps));
	tracker->steps.count -= pairs;
}

/* Nothing says when an I/O has ended, so the older half is dropped, and its steps stand for it. */
static void drop_older_half(struct block_lookback *tracker)
{
	MAP_EACH(entry, &tracker->older[1]) {
		struct step *step = step_of(tracker, entry->key);

		step->origin = MIN(step->origin, (int64_t)entry->value);
	}
	map_free(&tracker->older[1]);
	tracker->older[1] = tracker->older[0];
	tracker->older[0] = (struct map){ 0 };
}

void block_lookback_end_chunk(struct block_lookback *tracker, struct span *span)
{
	static const enum follow kinds[] = { FOLLOW_BLOCK, FOLLOW_QUEUES, FOLLOW_READS };

	for (size_t i = 0; i < ARRAY_COUNT(kinds); i++)
		if (tracker->since[kinds[i]] <= span->first)
			span->lookback.since[kinds[i]] = tracker->since[kinds[i]];
	if (tracker->highest && !step_of(tracker, tracker->highest)) {
		if (tracker->steps.count == STEPS_MAX)
			join_old_steps(tracker);
		*VECTOR_ADD(tracker->steps) = (struct step){ tracker->highest, span->first };
	}
	if (tracker->older[0].count > OLDER_MAX)
		drop_older_half(tracker);
	begin_chunk(tracker);
}
