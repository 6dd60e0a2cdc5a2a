/*
 * A read call is stamped at its return, so the block events before it are kept, in two generations
 * of which the older is dropped whole. A call is then held until the I/O that it caused has ended.
 */
#include "answers/io/reads.h"

#include <fnmatch.h>

#include "base/units.h"
#include "stages/block/follow.h"

/* How long, and how many, calls are held for readahead that does not complete. */
#define HOLD_NS (5 * NS_PER_S)
#define HELD_CALLS_MAX 65536

struct past_event {
	uint32_t links_end;
	bool selected;
};

struct generation {
	struct batch *events, *ios;
	VECTOR(struct past_event) past; /* in step with `events` */
	VECTOR(uint64_t) links;         /* the ids of the I/Os that the events were about */
	struct map ios_by_id;           /* to the index in `ios` */
};

enum relation {
	CAUSED = 1,
	WAITED = 2,
	JUDGED = 4,
};

struct reads {
	struct trace *trace;
	struct pipeline *pipeline;
	struct block_stage *block;
	struct generation generations[2]; /* the older first */
	int64_t dropped_until, watermark;
	struct batch *calls, *spare_calls;
	uint32_t next_call;
	bool finished;

	struct words files;
	VECTOR(uint8_t) path_verdicts; /* 0 until known, then 1 + whether it passes */
	string_id read, data;

	struct read_call call;
	struct map relations; /* of I/Os to that call */
};

struct reads *reads_create(struct pipeline *pipeline, struct trace *trace, struct error *err)
{
	pipeline_keep_all(pipeline);
	pipeline_want(pipeline, EVENT_FILE_READ, ALL_FIELDS);
	trace_want(trace, RESULT_IOS, ALL_FIELDS);
	for (type_id type = EVENT_BLOCK_QUEUE; type < EVENT_BLOCK_EXTENT; type++) {
		pipeline_want(pipeline, type, ALL_FIELDS);
		trace_want(trace, type, ALL_FIELDS);
	}
	trace->look_back |= BIT(FOLLOW_READS);
	if (pipeline_start(pipeline, err) < 0)
		return NULL;
	struct reads *reads = NEW(struct reads);

	reads->trace = trace;
	reads->pipeline = pipeline;
	reads->block = block_stage_of(pipeline);
	if (reads->block)
		block_keep_links(reads->block);
	for (size_t i = 0; i < ARRAY_COUNT(reads->generations); i++) {
		reads->generations[i].events = batch_create(trace);
		reads->generations[i].ios = batch_create(trace);
	}
	reads->dropped_until = TIME_MIN;
	reads->calls = batch_create(trace);
	reads->spare_calls = batch_create(trace);
	reads->read = trace_name(trace, "read");
	reads->data = trace_name(trace, "data");
	return reads;
}

void reads_destroy(struct reads *reads)
{
	for (struct generation *generation = reads->generations;
	     generation < reads->generations + ARRAY_COUNT(reads->generations); generation++) {
		batch_destroy(generation->events);
		batch_destroy(generation->ios);
		VECTOR_FREE(generation->past);
		VECTOR_FREE(generation->links);
		map_free(&generation->ios_by_id);
	}
	batch_destroy(reads->calls);
	batch_destroy(reads->spare_calls);
	words_free(&reads->files);
	VECTOR_FREE(reads->path_verdicts);
	VECTOR_FREE(reads->call.ios);
	VECTOR_FREE(reads->call.events);
	map_free(&reads->relations);
	free(reads);
}

void reads_select_file(struct reads *reads, const char *pattern)
{
	*VECTOR_ADD(reads->files) = pattern;
}

/* A pattern may match the whole path, or its end from any slash on. */
static bool path_matches(const char *pattern, const char *path)
{
	static const char deleted[] = " (deleted)";
	size_t length = strlen(path), mark = strlen(deleted);
	bool is_deleted = length > mark && !strcmp(path + length - mark, deleted);
	AUTO(free) char *name = memory_copy_text(path, is_deleted ? length - mark : length);

	for (const char *tail = name; tail; tail = strchr(tail, '/'), tail = tail ? tail + 1 : NULL)
		if (!strcmp(pattern, tail) || !fnmatch(pattern, tail, 0))
			return true;
	return false;
}

static bool file_is_selected(struct reads *reads, uint64_t path)
{
	uint8_t *verdict = VECTOR_AT(reads->path_verdicts, path);

	if (UNLIKELY(!*verdict)) {
		bool passes = !reads->files.count;

		for (size_t i = 0; i < reads->files.count && path; i++)
			passes |= path_matches(reads->files.items[i],
					       trace_string(reads->trace, path)->text);
		*verdict = 1 + passes;
	}
	return *verdict == 2;
}

static bool generation_is_full(const struct generation *generation)
{
	return generation->events->count >= READS_HISTORY;
}

static void begin_generation(struct reads *reads)
{
	struct generation dropped = reads->generations[0];

	if (dropped.events->count)
		reads->dropped_until = dropped.events->time[dropped.events->count - 1];
	batch_clear(dropped.events);
	batch_clear(dropped.ios);
	dropped.past.count = dropped.links.count = 0;
	map_clear(&dropped.ios_by_id);
	reads->generations[0] = reads->generations[1];
	reads->generations[1] = dropped;
}

static void drop_finished_calls(struct reads *reads)
{
	struct batch *held = reads->calls;

	if (reads->next_call * 2 < held->count)
		return;
	for (uint32_t i = reads->next_call; i < held->count; i++)
		batch_copy(reads->spare_calls, held, i);
	batch_clear(held);
	reads->calls = reads->spare_calls;
	reads->spare_calls = held;
	reads->next_call = 0;
}

void reads_add(struct reads *reads, const struct batch *batch)
{
	const bool *selected = pipeline_selected(reads->pipeline);
	struct generation *generation = &reads->generations[1];
	size_t link = 0, link_count = 0;
	const struct block_link *links =
		reads->block ? block_links(reads->block, &link_count) : NULL;

	if (generation_is_full(generation))
		begin_generation(reads);
	drop_finished_calls(reads);
	for (uint32_t i = 0; i < batch->count; i++) {
		type_id type = batch->type[i];

		if (type == EVENT_FILE_READ && selected[i] &&
		    file_is_selected(reads, row_get(batch_row(batch, i), FILE_PATH))) {
			batch_copy(reads->calls, batch, i);
		} else if (type == RESULT_IOS) {
			uint64_t id = row_get(batch_copy(generation->ios, batch, i), IOS_ID);

			*map_at(&generation->ios_by_id, id, 0) = generation->ios->count - 1;
		} else if (type_is_block(type) && type != EVENT_BLOCK_EXTENT) {
			for (; link < link_count && links[link].event <= i; link++)
				if (links[link].event == i)
					*VECTOR_ADD(generation->links) = links[link].io;
			batch_copy(generation->events, batch, i);
			*VECTOR_ADD(generation->past) =
				(struct past_event){ (uint32_t)generation->links.count,
						     selected[i] };
		}
	}
	reads->watermark = batch->watermark;
}

void reads_finish(struct reads *reads)
{
	reads->finished = true;
}

/* Its `batch` is NULL while the I/O is outstanding. */
static struct kept io_row(const struct reads *reads, uint64_t id)
{
	for (size_t i = ARRAY_COUNT(reads->generations); i-- > 0;) {
		const uint64_t *index = map_find(&reads->generations[i].ios_by_id, id, 0);

		if (index)
			return (struct kept){ reads->generations[i].ios, (uint32_t)*index };
	}
	return (struct kept){ 0 };
}

static struct row kept_row(struct kept kept)
{
	return batch_row(kept.batch, kept.index);
}

static int64_t kept_time(struct kept kept)
{
	return kept.batch->time[kept.index];
}

/* TIME_MAX if it never completed. */
static int64_t io_end_time(struct kept io)
{
	struct row row = kept_row(io);

	return row_has(row, IOS_Q2C) ? wrapping_add(kept_time(io), (int64_t)row_value(row, IOS_Q2C))
				     : TIME_MAX;
}

/* Inode numbers repeat between file systems, so the paths must agree where both are whole. */
static bool holds_wanted_bytes(const struct reads *reads, struct row io, struct row call)
{
	uint64_t path = row_get(io, IOS_PATH), wanted_path = row_get(call, FILE_PATH);
	uint64_t offset = row_get(io, IOS_OFFSET), wanted = row_get(call, FILE_OFFSET);

	if (!row_has(io, IOS_INODE) || row_value(io, IOS_INODE) != row_get(call, FILE_INODE) ||
	    (path && wanted_path && path != wanted_path &&
	     trace_string(reads->trace, path)->text[0] == '/'))
		return false;
	if (!row_has(io, IOS_OFFSET) || !row_has(call, FILE_OFFSET))
		return true;
	return offset < wanted + row_get(call, FILE_COUNT) &&
	       wanted < offset + row_get(io, IOS_BYTES);
}

static bool was_waited_for(const struct reads *reads, struct kept io, bool caused)
{
	const struct read_call *call = &reads->call;
	struct row row = kept_row(io);
	int64_t end = io_end_time(io);

	if (end < call->entry || end > call->end)
		return false;
	if (row_get(row, IOS_KIND) != reads->data || !row_has(row, IOS_INODE))
		return caused && row_get(row, IOS_OP) == reads->read;
	/* Before a direct read, the call writes the dirty pages of its range back. */
	return (caused || row_get(row, IOS_OP) == reads->read) &&
	       holds_wanted_bytes(reads, row, kept_row(call->call));
}

/* How an I/O stands to the call. One that has to do with it joins its list when first asked. */
static unsigned relation_of(struct reads *reads, uint64_t id)
{
	const uint64_t *known = map_find(&reads->relations, id, 0);
	unsigned relation = known ? (unsigned)*known : 0;
	struct kept io = relation & JUDGED ? (struct kept){ 0 } : io_row(reads, id);

	if (!io.batch)
		return relation & ~JUDGED;
	const uint64_t *above = map_find(&reads->relations, row_get(kept_row(io), IOS_PARENT), 0);

	relation |= above ? *above & CAUSED : 0;
	relation |= was_waited_for(reads, io, relation & CAUSED) ? WAITED : 0;
	*map_at(&reads->relations, id, 0) = relation | JUDGED;
	if (relation)
		*VECTOR_ADD(reads->call.ios) =
			(struct read_io){ io, relation & CAUSED, relation & WAITED };
	return relation;
}

/* The events of a generation from the call's entry to its return. */
struct span {
	const struct generation *generation;
	uint32_t first, end;
};

static struct span span_of(const struct generation *generation, const struct read_call *call)
{
	const struct batch *events = generation->events;
	struct span span = { generation, 0, events->count };

	if (!events->count || events->time[events->count - 1] < call->entry)
		return (struct span){ generation };
	while (span.first < span.end) {
		uint32_t middle = span.first + (span.end - span.first) / 2;

		if (events->time[middle] < call->entry)
			span.first = middle + 1;
		else
			span.end = middle;
	}
	while (span.end < events->count && events->time[span.end] <= call->end)
		span.end++;
	return span;
}

static uint32_t first_link(const struct generation *generation, uint32_t event)
{
	return event ? generation->past.items[event - 1].links_end : 0;
}

static bool is_callers(const struct reads *reads, const struct batch *events, uint32_t event)
{
	const struct kept *call = &reads->call.call;

	return trace_task_info(reads->trace, events->task_info[event])->task ==
	       trace_task_info(reads->trace, call->batch->task_info[call->index])->task;
}

/* Marks what the call's thread queued. Returns whether all of that has ended. */
static bool mark_caused(struct reads *reads, struct span span)
{
	const struct generation *generation = span.generation;
	bool ended = true;

	for (uint32_t i = span.first; i < span.end; i++) {
		if (generation->events->type[i] != EVENT_BLOCK_QUEUE ||
		    !is_callers(reads, generation->events, i) ||
		    first_link(generation, i) == generation->past.items[i].links_end)
			continue;
		uint64_t id = generation->links.items[first_link(generation, i)];

		*map_at(&reads->relations, id, 0) = CAUSED;
		ended &= io_row(reads, id).batch != NULL;
	}
	return ended;
}

/* Returns whether any of the events had to do with the call. */
static bool list_events(struct reads *reads, struct span span)
{
	const struct generation *generation = span.generation;
	bool any = false;

	for (uint32_t i = span.first; i < span.end; i++) {
		struct kept ended = { 0 };
		unsigned relation = 0;

		for (uint32_t link = first_link(generation, i);
		     link < generation->past.items[i].links_end; link++) {
			struct kept io = io_row(reads, generation->links.items[link]);

			relation |= relation_of(reads, generation->links.items[link]);
			if (io.batch && generation->events->type[i] == EVENT_BLOCK_COMPLETE &&
			    io_end_time(io) == generation->events->time[i] &&
			    (!ended.batch || kept_time(io) < kept_time(ended)))
				ended = io;
		}
		any |= relation != 0;
		if (relation || generation->past.items[i].selected ||
		    is_callers(reads, generation->events, i))
			*VECTOR_ADD(reads->call.events) =
				(struct read_event){ { generation->events, i },
						     ended,
						     relation & CAUSED,
						     relation & WAITED };
	}
	return any;
}

static bool may_hold(const struct reads *reads)
{
	return !reads->finished && !generation_is_full(&reads->generations[1]) &&
	       reads->calls->count - reads->next_call < HELD_CALLS_MAX &&
	       reads->watermark < saturating_add(reads->call.end, HOLD_NS);
}

const struct read_call *reads_next(struct reads *reads)
{
	struct read_call *call = &reads->call;

	if (reads->next_call == reads->calls->count)
		return NULL;
	call->call = (struct kept){ reads->calls, reads->next_call };
	call->end = kept_time(call->call);
	call->entry =
		wrapping_sub(call->end, (int64_t)row_get(kept_row(call->call), FILE_DURATION));
	call->ios.count = call->events.count = 0;
	/* Clearing a table that one large call has grown would slow all the small ones. */
	if (reads->relations.capacity > 256)
		map_free(&reads->relations);
	map_clear(&reads->relations);
	struct span older = span_of(&reads->generations[0], call),
		    newer = span_of(&reads->generations[1], call);
	bool ended = mark_caused(reads, older);

	if (!(mark_caused(reads, newer) && ended) && may_hold(reads))
		return NULL;
	bool any = list_events(reads, older);

	if (!list_events(reads, newer) && !any)
		call->events.count = 0;
	call->cut = call->events.count && call->entry <= reads->dropped_until;
	reads->next_call++;
	return call;
}
