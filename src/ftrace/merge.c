/* Walks each CPU's pages, and decodes the earliest record of all. */
#include "ftrace/merge.h"

#include <stdio.h>

#include "base/merge.h"
#include "ftrace/page.h"

#define DAMAGE_MESSAGES_MAX 8

struct cpu_buffer {
	struct ftrace_record record; /* the next, while `has_record` */
	struct merge_key key;
	struct ftrace_page page;
	struct ftrace_stream *stream;
	bool has_record;
	/* A gap waits here for the record that ends it. */
	bool gap, gap_uncounted;
	uint64_t missing;
	int64_t last_time;
};

struct ftrace_merge {
	struct ftrace_decoder *decoder;
	const struct ftrace_context *context;
	VECTOR(struct cpu_buffer *) cpus;
	struct merge order;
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
	for (size_t i = 0; i < merge->cpus.count; i++)
		free(merge->cpus.items[i]);
	VECTOR_FREE(merge->cpus);
	merge_free(&merge->order);
	free(merge);
}

void ftrace_merge_add(struct ftrace_merge *merge, struct ftrace_stream *stream)
{
	struct cpu_buffer *cpu = NEW(struct cpu_buffer);

	cpu->stream = stream;
	cpu->page.left = cursor_over(NULL, 0);
	cpu->record.cpu = (uint16_t)MIN(stream->cpu, CPUS_MAX - 1);
	cpu->key.tie = cpu->record.cpu;
	cpu->record.big_endian = merge->context->abi.big_endian;
	cpu->last_time = TIME_MIN;
	*VECTOR_ADD(merge->cpus) = cpu;
}

static void note_gap(struct cpu_buffer *cpu, uint64_t missing)
{
	cpu->gap = true;
	cpu->gap_uncounted |= !missing;
	cpu->missing += missing;
}

static void report_damage(struct ftrace_merge *merge, struct cpu_buffer *cpu)
{
	char place[512] = "the trace buffer";

	cpu->page.damaged = false;
	note_gap(cpu, 0);
	if (merge->damaged_pages++ >= DAMAGE_MESSAGES_MAX)
		return;
	if (cpu->stream->locate)
		cpu->stream->locate(cpu->stream, place, sizeof(place));
	trace_damaged(merge->context->trace, "%s: a page of CPU %u is damaged or cut short%s",
		      place, cpu->stream->cpu,
		      merge->damaged_pages == DAMAGE_MESSAGES_MAX ? "; more are not listed" : "");
}

static int turn_page(struct ftrace_merge *merge, struct cpu_buffer *cpu, struct error *err)
{
	struct ftrace_stream *stream = cpu->stream;
	struct cursor bytes;

	if (cpu->page.damaged)
		report_damage(merge, cpu);
	int result = stream->next_page(stream, &bytes, err);

	if (stream->gap)
		note_gap(cpu, stream->missing);
	if (result > 0) {
		ftrace_page_open(&cpu->page, bytes, &merge->context->abi);
		if (cpu->page.gap)
			note_gap(cpu, cpu->page.missing);
		const uint8_t *first = cpu->page.left.at;

		while ((size_t)(cpu->page.left.at - first) < stream->skip &&
		       ftrace_page_next(&cpu->page, &cpu->record))
			continue;
	}
	stream->gap = false;
	stream->missing = stream->skip = 0;
	return result;
}

/* Returns 1 if the CPU has another record. */
static inline int advance(struct ftrace_merge *merge, struct cpu_buffer *cpu, struct error *err)
{
	struct ftrace_stream *stream = cpu->stream;

	while (UNLIKELY(!ftrace_page_next(&cpu->page, &cpu->record))) {
		int result = turn_page(merge, cpu, err);

		if (result <= 0)
			return result;
	}
	int64_t time = stream->convert_time ? stream->convert_time(stream, cpu->page.stamp)
					    : (int64_t)cpu->page.stamp;

	/* The two extremes mean "unknown" and "no limit". */
	cpu->key.time = cpu->record.time = MAX(TIME_MIN + 1, MIN(time, TIME_MAX - 1));
	return 1;
}

static void add_gap(struct cpu_buffer *cpu, struct batch *batch, int64_t time)
{
	batch_add_lost(batch, time, cpu->record.cpu, "ftrace", cpu->last_time,
		       cpu->gap_uncounted ? 0 : cpu->missing);
	cpu->gap = cpu->gap_uncounted = false;
	cpu->missing = 0;
}

static int poll_drained_cpus(struct ftrace_merge *merge, struct error *err)
{
	for (size_t i = 0; i < merge->cpus.count; i++) {
		struct cpu_buffer *cpu = merge->cpus.items[i];
		int result = cpu->has_record ? 0 : advance(merge, cpu, err);

		if (result < 0)
			return -1;
		if (result) {
			cpu->has_record = true;
			merge_add(&merge->order, &cpu->key);
		}
	}
	return 0;
}

/* Decodes the earliest record, and with it the stack that follows it. */
static inline int take_earliest(struct ftrace_merge *merge, struct batch *batch, struct error *err)
{
	struct cpu_buffer *cpu = CONTAINER_OF(merge_first(&merge->order), struct cpu_buffer, key);
	int result;

	if (UNLIKELY(cpu->gap))
		add_gap(cpu, batch, cpu->record.time);
	for (int taken = 1;; taken++) {
		ftrace_decode(merge->decoder, &cpu->record, batch);
		cpu->last_time = cpu->record.time;
		result = advance(merge, cpu, err);
		if (result <= 0 || taken == 2 || cpu->gap ||
		    !ftrace_decoder_is_stack(merge->decoder, &cpu->record))
			break;
	}
	if (UNLIKELY(result <= 0)) {
		/* In a file, no record will come to end the gap. */
		if (cpu->gap && !merge->context->trace->info.live)
			add_gap(cpu, batch, cpu->last_time);
		cpu->has_record = false;
	}
	merge_advance(&merge->order, result > 0);
	return result;
}

int ftrace_merge_read(struct ftrace_merge *merge, struct batch *batch, int64_t *limit,
		      bool may_stop, struct error *err)
{
	uint32_t first = batch->count;
	int result = poll_drained_cpus(merge, err);

	for (size_t taken = 0; !result && merge_first(&merge->order); taken++) {
		int64_t time = merge_first(&merge->order)->time;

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
	if (poll_drained_cpus(merge, err) < 0)
		return -1;
	if (merge_first(&merge->order))
		merge->context->trace->info.start = merge_first(&merge->order)->time;
	return 0;
}

int ftrace_merge_next(struct ftrace_merge *merge, struct batch *batch, struct error *err)
{
	int64_t limit = TIME_MAX;
	int more = ftrace_merge_read(merge, batch, &limit, true, err);

	if (more)
		batch->watermark = limit;
	/* The trace ends with its last record, even if that was not wanted. */
	for (size_t i = 0; !more && i < merge->cpus.count; i++)
		batch->watermark = MAX(batch->watermark, merge->cpus.items[i]->last_time);
	return more;
}
