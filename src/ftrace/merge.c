/* Keeps the next record of each CPU in a heap, and decodes the earliest. */
#include "ftrace/merge.h"

#include <stdio.h>

#include "ftrace/page.h"

#define DAMAGE_MESSAGES_MAX 8

struct lane {
	struct ftrace_record record; /* the next, while the lane is in the heap */
	struct ftrace_page page;
	struct ftrace_stream *stream;
	bool in_heap;
	/* A gap waits here for the record that ends it. */
	bool gap, gap_uncounted;
	uint64_t missing;
	int64_t last_time;
};

struct ftrace_merge {
	struct ftrace_decoder *decoder;
	const struct ftrace_context *context;
	VECTOR(struct lane *) lanes, heap;
	unsigned damaged_pages;
};

struct ftrace_merge *ftrace_merge_create(struct ftrace_decoder *decoder)
{
	struct ftrace_merge *merge = NEW(struct ftrace_merge);

	merge->decoder = decoder;
	merge->context = ftrace_decoder_context(decoder);
	return merge;
}

void ftrace_merge_destroy(struct ftrace_merge *merge)
{
	for (size_t i = 0; i < merge->lanes.count; i++)
		free(merge->lanes.items[i]);
	VECTOR_FREE(merge->lanes);
	VECTOR_FREE(merge->heap);
	free(merge);
}

void ftrace_merge_add(struct ftrace_merge *merge, struct ftrace_stream *stream)
{
	struct lane *lane = NEW(struct lane);

	lane->stream = stream;
	lane->page.left = cursor_over(NULL, 0);
	lane->record.cpu = (uint16_t)MIN(stream->cpu, CPUS_MAX - 1);
	lane->record.big_endian = merge->context->abi.big_endian;
	lane->last_time = TIME_MIN;
	*VECTOR_ADD(merge->lanes) = lane;
}

static void note_gap(struct lane *lane, uint64_t missing)
{
	lane->gap = true;
	lane->gap_uncounted |= !missing;
	lane->missing += missing;
}

static void report_damage(struct ftrace_merge *merge, struct lane *lane)
{
	char place[512] = "the trace buffer";

	lane->page.damaged = false;
	note_gap(lane, 0);
	if (merge->damaged_pages++ >= DAMAGE_MESSAGES_MAX)
		return;
	if (lane->stream->locate)
		lane->stream->locate(lane->stream, place, sizeof(place));
	trace_damaged(merge->context->trace, "%s: a page of CPU %u is damaged or cut short%s",
		      place, lane->stream->cpu,
		      merge->damaged_pages == DAMAGE_MESSAGES_MAX ? "; more are not listed" : "");
}

static int turn_page(struct ftrace_merge *merge, struct lane *lane, struct error *err)
{
	struct ftrace_stream *stream = lane->stream;
	struct cursor bytes;

	if (lane->page.damaged)
		report_damage(merge, lane);
	int result = stream->next_page(stream, &bytes, err);

	if (stream->gap)
		note_gap(lane, stream->missing);
	if (result > 0) {
		ftrace_page_open(&lane->page, bytes, &merge->context->abi);
		if (lane->page.gap)
			note_gap(lane, lane->page.missing);
		const uint8_t *first = lane->page.left.at;

		while ((size_t)(lane->page.left.at - first) < stream->skip &&
		       ftrace_page_next(&lane->page, &lane->record))
			continue;
	}
	stream->gap = false;
	stream->missing = stream->skip = 0;
	return result;
}

/* Returns 1 if the lane has another record. */
static inline int advance(struct ftrace_merge *merge, struct lane *lane, struct error *err)
{
	struct ftrace_stream *stream = lane->stream;

	while (UNLIKELY(!ftrace_page_next(&lane->page, &lane->record))) {
		int result = turn_page(merge, lane, err);

		if (result <= 0)
			return result;
	}
	int64_t time = stream->convert_time ? stream->convert_time(stream, lane->page.stamp)
					    : (int64_t)lane->page.stamp;

	/* The two extremes mean "unknown" and "no limit". */
	lane->record.time = MAX(TIME_MIN + 1, MIN(time, TIME_MAX - 1));
	return 1;
}

static bool earlier(const struct lane *a, const struct lane *b)
{
	return a->record.time < b->record.time ||
	       (a->record.time == b->record.time && a->record.cpu < b->record.cpu);
}

static void heap_push(struct ftrace_merge *merge, struct lane *lane)
{
	size_t at = merge->heap.count;

	(void)VECTOR_ADD(merge->heap);
	for (; at && earlier(lane, merge->heap.items[(at - 1) / 2]); at = (at - 1) / 2)
		merge->heap.items[at] = merge->heap.items[(at - 1) / 2];
	merge->heap.items[at] = lane;
	lane->in_heap = true;
}

static void heap_replace_top(struct ftrace_merge *merge, struct lane *lane)
{
	struct lane **heap = merge->heap.items;
	size_t at = 0, count = merge->heap.count;

	for (size_t child; (child = 2 * at + 1) < count; at = child) {
		child += child + 1 < count && earlier(heap[child + 1], heap[child]);
		if (!earlier(heap[child], lane))
			break;
		heap[at] = heap[child];
	}
	heap[at] = lane;
}

static void add_gap(struct lane *lane, struct batch *batch, int64_t time)
{
	batch_add_lost(batch, time, lane->record.cpu, "ftrace", lane->last_time,
		       lane->gap_uncounted ? 0 : lane->missing);
	lane->gap = lane->gap_uncounted = false;
	lane->missing = 0;
}

static int wake_lanes(struct ftrace_merge *merge, struct error *err)
{
	for (size_t i = 0; i < merge->lanes.count; i++) {
		struct lane *lane = merge->lanes.items[i];
		int result = lane->in_heap ? 0 : advance(merge, lane, err);

		if (result < 0)
			return -1;
		if (result)
			heap_push(merge, lane);
	}
	return 0;
}

/* Decodes the earliest record, and with it the stack that follows it. */
static inline int take_earliest(struct ftrace_merge *merge, struct batch *batch, struct error *err)
{
	struct lane *lane = merge->heap.items[0];
	int result;

	if (UNLIKELY(lane->gap))
		add_gap(lane, batch, lane->record.time);
	for (int taken = 1;; taken++) {
		ftrace_decode(merge->decoder, &lane->record, batch);
		lane->last_time = lane->record.time;
		result = advance(merge, lane, err);
		if (result <= 0 || taken == 2 || lane->gap ||
		    !ftrace_decoder_is_stack(merge->decoder, &lane->record))
			break;
	}
	if (UNLIKELY(result <= 0)) {
		/* In a file, no record will come to end the gap. */
		if (lane->gap && !merge->context->trace->info.live)
			add_gap(lane, batch, lane->last_time);
		lane->in_heap = false;
		lane = merge->heap.items[--merge->heap.count];
	}
	heap_replace_top(merge, lane);
	return result;
}

int ftrace_merge_read(struct ftrace_merge *merge, struct batch *batch, int64_t *limit,
		      bool may_stop, struct error *err)
{
	uint32_t first = batch->count;
	int result = wake_lanes(merge, err);

	for (size_t taken = 0; !result && merge->heap.count; taken++) {
		int64_t time = merge->heap.items[0]->record.time;

		if (time >= *limit)
			break;
		if (may_stop && taken == BATCH_EVENTS) {
			*limit = time;
			result = 1;
		} else if (take_earliest(merge, batch, err) < 0) {
			result = -1;
		}
	}
	ftrace_decoder_end_batch(merge->decoder);
	/* A CPU's clock may step back. */
	batch_sort(batch, first);
	return result;
}

int ftrace_merge_start(struct ftrace_merge *merge, struct error *err)
{
	if (wake_lanes(merge, err) < 0)
		return -1;
	if (merge->heap.count)
		merge->context->trace->info.start = merge->heap.items[0]->record.time;
	return 0;
}

int ftrace_merge_next(struct ftrace_merge *merge, struct batch *batch, struct error *err)
{
	int64_t limit = TIME_MAX;
	int more = ftrace_merge_read(merge, batch, &limit, true, err);

	if (more)
		batch->watermark = limit;
	/* The trace ends with its last record, even if that was not wanted. */
	for (size_t i = 0; !more && i < merge->lanes.count; i++)
		batch->watermark = MAX(batch->watermark, merge->lanes.items[i]->last_time);
	return more;
}
