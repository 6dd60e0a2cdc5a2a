/* Writes event chunks. docs/file-format.md has the layout, and decoder.c is the mirror of this. */
#include "store/encoder.h"

#include "store/block_lookback.h"
#include "store/chunk.h"
#include "store/lookback.h"
#include "store/pending.h"

/*
 * Events are taken in slices, and a chunk ends once it weighs enough. A slice adds at most about a
 * quarter of that each in names, blobs and numbers, which keeps a chunk under its cap.
 */
#define WEIGHT_MAX (8 << 20)
#define WEIGHT_MIN (32 << 10)
#define EVENT_WEIGHT_MAX (FIELDS_MAX * VARINT_MAX)
#define RECENT_KEYS 256

struct pending_type {
	struct pending_rows rows;
	uint32_t number; /* in this chunk */
	/* Of the slice that is being added. */
	struct picked_row *picked_end, picked[PICKED_ROWS_MAX];
};

/* A type, a CPU and a task_info, which events share far more often than not. */
struct key {
	uint64_t value; /* never 0 */
	uint32_t number, within_type;
	struct pending_type *type;
};

struct encoder {
	struct trace *trace;
	struct span span;
	size_t weight, enough_weight;
	int64_t base_time, last_time;
	VECTOR(struct pending_type *) by_type;
	VECTOR(struct type_count) counts; /* by number */
	VECTOR(struct key) keys;
	struct key recent_keys[RECENT_KEYS];
	struct map key_numbers; /* a number in this chunk, plus 1 */
	struct dictionary_writer dictionary;
	uint32_t schema_version, stack_fields; /* the most that one type has */
	struct buffer key_stream, event_keys, time_low, time_high;
	struct buffer content, scratch, chunk;
	struct packer packer;
	struct lookback_tracker *tracker;
	struct block_lookback *block_tracker;
};

struct encoder *encoder_create(struct trace *trace)
{
	struct encoder *encoder = NEW(struct encoder);

	encoder->trace = trace;
	encoder->dictionary.trace = trace;
	encoder->tracker = lookback_tracker_create(trace);
	encoder->block_tracker = block_lookback_create();
	encoder->span = span_empty(0, TIME_MIN);
	encoder->enough_weight = WEIGHT_MAX;
	return encoder;
}

void encoder_fit(struct encoder *encoder, uint64_t room)
{
	encoder->enough_weight = MAX(WEIGHT_MIN, MIN(room / 4, WEIGHT_MAX));
}

void encoder_retract(struct encoder *encoder)
{
	encoder->span.sequence--;
}

void encoder_destroy(struct encoder *encoder)
{
	struct buffer *buffers[] = { &encoder->key_stream, &encoder->event_keys, &encoder->time_low,
				     &encoder->time_high,  &encoder->content,    &encoder->scratch,
				     &encoder->chunk };

	for (size_t i = 0; i < encoder->by_type.count; i++) {
		struct pending_type *type = encoder->by_type.items[i];

		if (!type)
			continue;
		pending_rows_free(&type->rows);
		free(type);
	}
	for (size_t i = 0; i < ARRAY_COUNT(buffers); i++)
		buffer_free(buffers[i]);
	map_free(&encoder->key_numbers);
	dictionary_writer_free(&encoder->dictionary);
	VECTOR_FREE(encoder->by_type);
	VECTOR_FREE(encoder->counts);
	VECTOR_FREE(encoder->keys);
	packer_free(&encoder->packer);
	lookback_tracker_destroy(encoder->tracker);
	block_lookback_destroy(encoder->block_tracker);
	free(encoder);
}

size_t encoder_pending(const struct encoder *encoder)
{
	return encoder->span.events;
}

static struct pending_type *type_in_chunk(struct encoder *encoder, type_id id)
{
	struct pending_type **place = VECTOR_AT(encoder->by_type, id);

	if (!*place) {
		*place = NEW(struct pending_type);
		(*place)->rows.type = trace_type(encoder->trace, id);
		(*place)->picked_end = (*place)->picked;
	}
	if (!(*place)->rows.keys) {
		(*place)->number = (uint32_t)encoder->counts.count;
		VECTOR_ADD(encoder->counts)->type = id;
		encoder->weight += FIELDS_MAX * 32;
	}
	return *place;
}

static NOT_INLINE struct key find_key(struct encoder *encoder, uint64_t value,
				      const struct batch *batch, uint32_t event)
{
	uint64_t *known = map_at(&encoder->key_numbers, value, 0);

	if (*known)
		return encoder->keys.items[*known - 1];
	struct pending_type *type = type_in_chunk(encoder, batch->type[event]);
	struct key key = { value, (uint32_t)encoder->keys.count, type->rows.keys++, type };

	*known = key.number + 1;
	buffer_add_varint(&encoder->key_stream, type->number);
	buffer_add_varint(&encoder->key_stream, batch->cpu[event]);
	buffer_add_varint(
		&encoder->key_stream,
		dictionary_task_info_number(&encoder->dictionary, batch->task_info[event]));
	lookback_note_key(encoder->tracker, batch->type[event],
			  trace_task_info(encoder->trace, batch->task_info[event])->task);
	return *VECTOR_ADD(encoder->keys) = key;
}

static NOT_INLINE void add_keys(struct encoder *encoder, const struct batch *batch, uint32_t first,
				uint32_t end)
{
	const struct batch in = *batch;
	char *at = buffer_reserve(&encoder->event_keys, (size_t)(end - first) * VARINT_MAX);

	for (size_t i = first; i < end; i++) {
		uint64_t value = (uint64_t)in.task_info[i] << 32 | (uint64_t)in.cpu[i] << 16 |
				 (in.type[i] + 1U);
		struct key *key = &encoder->recent_keys[value * UINT64_C(0x9e3779b97f4a7c15) >> 56];

		if (UNLIKELY(key->value != value))
			*key = find_key(encoder, value, batch, (uint32_t)i);
		uint32_t number = key->number;

		*key->type->picked_end++ = (struct picked_row){ in.row[i], key->within_type };
		at = put_varint(at, number);
	}
	buffer_commit(&encoder->event_keys, at);
}

/* The low byte of a step is mostly noise, and would spoil the statistics of the rest. */
static NOT_INLINE void add_times(struct encoder *encoder, const int64_t *times, size_t count)
{
	char *low = buffer_reserve(&encoder->time_low, count);
	char *high = buffer_reserve(&encoder->time_high, count * VARINT_MAX);
	int64_t previous = encoder->last_time, least = encoder->span.first,
		most = encoder->span.last;

	for (size_t i = 0; i < count; i++) {
		int64_t time = times[i];
		uint64_t step = (uint64_t)wrapping_sub(time, previous);

		low[i] = (char)step;
		high = put_varint(high, step >> 8);
		least = MIN(least, time);
		most = MAX(most, time);
		previous = time;
	}
	buffer_commit(&encoder->time_low, low + count);
	buffer_commit(&encoder->time_high, high);
	encoder->last_time = previous;
	encoder->span.first = least;
	encoder->span.last = most;
	encoder->span.events += count;
}

static void count_losses(struct span *span, const struct batch *batch,
			 const struct pending_type *type)
{
	for (const struct picked_row *picked = type->picked; picked < type->picked_end; picked++) {
		struct row row = { batch_rows(batch, EVENT_TRACE_LOST), picked->row };
		int64_t *earliest = &span->lookback.since[FOLLOW_GAPS];

		if (row_has(row, LOST_SINCE))
			*earliest = MIN(*earliest, (int64_t)row_value(row, LOST_SINCE));
		else
			*earliest = TIME_MIN;
		span->gaps++;
		span->gaps_uncounted += !row_has(row, LOST_COUNT);
		span->lost += row_get(row, LOST_COUNT);
	}
}

static void add_slice(struct encoder *encoder, const struct batch *batch, uint32_t first,
		      uint32_t end)
{
	bool has_io = false;

	add_keys(encoder, batch, first, end);
	add_times(encoder, batch->time + first, end - first);
	for (size_t i = 0; i < encoder->counts.count; i++) {
		struct pending_type *type = encoder->by_type.items[encoder->counts.items[i].type];

		if (type->picked_end == type->picked)
			continue;
		type_id id = type->rows.type->id;

		has_io = has_io || type_is_block(id) || id == EVENT_FILE_READ;
		if (id == EVENT_TRACE_LOST)
			count_losses(&encoder->span, batch, type);
		encoder->weight += pending_rows_add(&type->rows, batch, type->picked,
						    (size_t)(type->picked_end - type->picked),
						    &encoder->dictionary);
		type->picked_end = type->picked;
	}
	if (has_io)
		block_lookback_add(encoder->block_tracker, batch, first, end);
}

static void count_stack_fields(struct encoder *encoder)
{
	const struct trace *trace = encoder->trace;

	encoder->schema_version = trace->schema_version;
	for (size_t id = 0; id < trace->types.count; id++) {
		const struct event_type *type = trace->types.items[id];
		uint32_t count = 0;

		for (unsigned i = 0; i < type->field_count; i++)
			count += type->fields[i].kind == FIELD_STACK;
		encoder->stack_fields = MAX(encoder->stack_fields, count);
	}
}

/* The most that one event can add to a chunk. Names that are few in all need no counting. */
static size_t event_weight(const struct encoder *encoder, size_t share)
{
	const struct trace *trace = encoder->trace;

	if (trace->names.bytes + stacks_footprint(trace->stacks) <= share)
		return EVENT_WEIGHT_MAX;
	return EVENT_WEIGHT_MAX + FIELDS_MAX * trace->names.longest +
	       encoder->stack_fields * stacks_heaviest(trace->stacks);
}

/* How many events the next slice may have; 0 if the chunk is full. */
static size_t slice_room(const struct encoder *encoder, const struct batch *batch)
{
	size_t weight = encoder->weight + dictionary_size(&encoder->dictionary);
	size_t events = encoder->span.events, share = encoder->enough_weight / 4;

	if (events >= CHUNK_EVENTS_USUAL || weight >= encoder->enough_weight)
		return 0;
	if (batch->blobs.size > share)
		return 1;
	return MIN(MIN(PICKED_ROWS_MAX, CHUNK_EVENTS_USUAL - events),
		   1 + share / event_weight(encoder, share));
}

uint32_t encoder_add(struct encoder *encoder, const struct batch *batch, uint32_t first)
{
	if (encoder->schema_version != encoder->trace->schema_version)
		count_stack_fields(encoder);
	if (!encoder->span.events && first < batch->first_result) {
		encoder->base_time = encoder->last_time = batch->time[first];
		encoder->counts.count = 0;
	}
	for (size_t room; first < batch->first_result && (room = slice_room(encoder, batch));) {
		uint32_t end = (uint32_t)MIN(batch->first_result, first + room);

		add_slice(encoder, batch, first, end);
		first = end;
	}
	return first;
}

static void write_events(struct encoder *encoder)
{
	struct buffer *streams[] = { &encoder->key_stream, &encoder->event_keys,
				     &encoder->time_high, &encoder->time_low };

	for (size_t i = 0; i < encoder->counts.count; i++) {
		struct type_count *count = &encoder->counts.items[i];

		count->count = encoder->by_type.items[count->type]->rows.count;
		type_write(&encoder->content, trace_type(encoder->trace, count->type),
			   count->count);
	}
	buffer_add_signed(&encoder->chunk, encoder->base_time);
	stream_write(&encoder->packer, &encoder->chunk, &encoder->content);
	dictionary_write(&encoder->dictionary, &encoder->packer, &encoder->chunk);
	for (size_t i = 0; i < ARRAY_COUNT(streams); i++)
		stream_write(&encoder->packer, &encoder->chunk, streams[i]);

	for (size_t i = 0; i < encoder->counts.count; i++)
		pending_rows_write(&encoder->by_type.items[encoder->counts.items[i].type]->rows,
				   &encoder->packer, &encoder->chunk, &encoder->content,
				   &encoder->scratch);
}

struct encoded encoder_finish(struct encoder *encoder, int64_t watermark)
{
	struct span span = encoder->span;

	span.watermark = MAX(watermark, span.watermark);
	lookback_end_chunk(encoder->tracker, &span);
	block_lookback_end_chunk(encoder->block_tracker, &span);
	encoder->chunk.size = 0;
	chunk_begin(&encoder->chunk, CHUNK_EVENTS);
	span_write(&encoder->chunk, &span);
	if (span.events)
		write_events(encoder);
	chunk_end(&encoder->chunk, 0);

	encoder->span = span_empty(span.sequence + 1, span.watermark);
	encoder->weight = encoder->keys.count = 0;
	map_clear(&encoder->key_numbers);
	memset(encoder->recent_keys, 0, sizeof(encoder->recent_keys));
	return (struct encoded){ span, encoder->counts.items,
				 span.events ? encoder->counts.count : 0, encoder->chunk.data,
				 encoder->chunk.size };
}
