/* Writes event chunks. docs/file-format.md has the layout, and decoder.c is the mirror of this. */
#include "store/encoder.h"

#include "store/chunk.h"
#include "store/numbers.h"
#include "store/reach.h"
#include "store/stream.h"

/* An upper bound on the bytes gathered, which keeps a chunk and its streams under their caps. */
#define WEIGHT_USUAL (8 << 20)
#define WEIGHT_MAX (10 << 20)

struct pending_column {
	struct buffer data; /* numbers as they are; names and blobs already coded */
	uint32_t names;     /* distinct ones so far */
	uint32_t last_new;  /* the chunk's number for the latest of them */
};

struct pending_type {
	const struct event_type *type;
	uint32_t number; /* in this chunk */
	uint32_t keys;
	unsigned field_count;
	int context;
	uint64_t stored, names, blobs; /* masks of fields */
	struct buffer masks, contexts, row_keys;
	struct pending_column columns[FIELDS_MAX];
};

/* A type, a CPU and an actor, which events share far more often than not. */
struct key {
	struct pending_type *type;
	uint32_t within_type;
};

struct encoder {
	struct trace *trace;
	struct span span;
	size_t weight;
	int64_t base_time, last_time;
	VECTOR(struct pending_type *) by_type;
	VECTOR(struct type_count) counts; /* by number */
	VECTOR(struct key) keys;
	/* Each gives a number in this chunk, plus 1. */
	struct map key_numbers, actor_numbers, name_numbers, column_names;
	struct buffer name_stream, actor_stream, key_stream, event_keys, time_low, time_high;
	struct buffer content, scratch, chunk;
	struct packer packer;
	struct reach reach;
};

struct encoder *encoder_create(struct trace *trace)
{
	struct encoder *encoder = NEW(struct encoder);

	encoder->trace = trace;
	encoder->span = span_empty(0, TIME_MIN);
	return encoder;
}

static void free_type(struct pending_type *pending)
{
	for (unsigned i = 0; i < pending->field_count; i++)
		buffer_free(&pending->columns[i].data);
	buffer_free(&pending->masks);
	buffer_free(&pending->contexts);
	buffer_free(&pending->row_keys);
	free(pending);
}

void encoder_destroy(struct encoder *encoder)
{
	struct map *maps[] = { &encoder->key_numbers, &encoder->actor_numbers,
			       &encoder->name_numbers, &encoder->column_names };
	struct buffer *buffers[] = { &encoder->name_stream, &encoder->actor_stream,
				     &encoder->key_stream,  &encoder->event_keys,
				     &encoder->time_low,    &encoder->time_high,
				     &encoder->content,     &encoder->scratch,
				     &encoder->chunk };

	for (size_t i = 0; i < encoder->by_type.count; i++)
		if (encoder->by_type.items[i])
			free_type(encoder->by_type.items[i]);
	for (size_t i = 0; i < ARRAY_COUNT(maps); i++)
		map_free(maps[i]);
	for (size_t i = 0; i < ARRAY_COUNT(buffers); i++)
		buffer_free(buffers[i]);
	VECTOR_FREE(encoder->by_type);
	VECTOR_FREE(encoder->counts);
	VECTOR_FREE(encoder->keys);
	packer_free(&encoder->packer);
	reach_free(&encoder->reach);
	free(encoder);
}

size_t encoder_pending(const struct encoder *encoder)
{
	return encoder->span.events;
}

static uint32_t name_number(struct encoder *encoder, string_id id)
{
	uint64_t *number = map_at(&encoder->name_numbers, id, 0);

	if (!*number) {
		const struct string *name = trace_string(encoder->trace, id);

		*number = encoder->name_numbers.count;
		buffer_add_sized(&encoder->name_stream, name->text, name->length);
		encoder->weight += name->length + VARINT_MAX;
	}
	return (uint32_t)*number - 1;
}

static uint32_t actor_number(struct encoder *encoder, actor_id id)
{
	uint64_t *number = map_at(&encoder->actor_numbers, id, 0);

	if (!*number) {
		const struct actor *actor = trace_actor(encoder->trace, id);

		*number = encoder->actor_numbers.count;
		buffer_add_varint(&encoder->actor_stream, actor->task);
		buffer_add_signed(&encoder->actor_stream, actor->pid);
		buffer_add_signed(&encoder->actor_stream, (int64_t)actor->tid - actor->pid);
		buffer_add_varint(&encoder->actor_stream, name_number(encoder, actor->comm));
	}
	return (uint32_t)*number - 1;
}

static void classify_fields(struct pending_type *pending)
{
	const struct event_type *type = pending->type;

	for (unsigned i = pending->field_count; i < type->field_count; i++) {
		pending->stored |= type->fields[i].flags & FIELD_DERIVED ? 0 : BIT(i);
		pending->names |= kind_is_name(type->fields[i].kind) ? BIT(i) : 0;
		pending->blobs |= kind_is_blob(type->fields[i].kind) ? BIT(i) : 0;
	}
	pending->field_count = type->field_count;
	pending->context = context_field(type->fields, type->field_count);
}

static uint32_t add_key(struct encoder *encoder, type_id type, unsigned cpu, actor_id actor)
{
	struct pending_type **place = VECTOR_AT(encoder->by_type, type);
	struct pending_type *pending = *place ? *place : (*place = NEW(struct pending_type));

	if (!pending->keys) {
		pending->type = trace_type(encoder->trace, type);
		pending->number = (uint32_t)encoder->counts.count;
		VECTOR_ADD(encoder->counts)->type = type;
		encoder->weight += FIELDS_MAX * 32;
	}
	*VECTOR_ADD(encoder->keys) = (struct key){ pending, pending->keys++ };
	buffer_add_varint(&encoder->key_stream, pending->number);
	buffer_add_varint(&encoder->key_stream, cpu);
	buffer_add_varint(&encoder->key_stream, actor_number(encoder, actor));
	reach_note(&encoder->reach, type, trace_actor(encoder->trace, actor)->task);
	*map_at(&encoder->key_numbers, (uint64_t)actor << 32 | cpu << 16 | type, 0) =
		encoder->keys.count;
	return (uint32_t)encoder->keys.count - 1;
}

/* A name is how far back among the column's distinct names it is, or 0 and a new one. */
static uint32_t add_name(struct encoder *encoder, struct pending_column *column, string_id id)
{
	const uint64_t *known = map_find(&encoder->column_names, id, (uintptr_t)column);

	if (LIKELY(known)) {
		buffer_add_varint(&column->data, column->names + 1 - *known);
		return (uint32_t)*known;
	}
	uint32_t number = name_number(encoder, id);

	buffer_add_varint(&column->data, 0);
	buffer_add_signed(&column->data, (int64_t)number - column->last_new);
	column->last_new = number;
	*map_at(&encoder->column_names, id, (uintptr_t)column) = ++column->names;
	return column->names;
}

static void add_fields(struct encoder *encoder, struct key key, const struct batch *batch,
		       struct row row)
{
	struct pending_type *pending = key.type;
	uint32_t context = 0;

	if (UNLIKELY(pending->field_count != pending->type->field_count))
		classify_fields(pending);
	uint64_t mask = row_present(row) & pending->stored;

	EACH_BIT(i, mask & pending->names) {
		uint32_t number =
			add_name(encoder, &pending->columns[i], (string_id)row_value(row, i));

		context = (int)i == pending->context ? number : context;
	}
	EACH_BIT(i, mask & pending->blobs) {
		struct text text = batch_text(batch, FIELD_BYTES, row_value(row, i));

		buffer_add_sized(&pending->columns[i].data, text.data, text.length);
		encoder->weight += text.length;
	}
	EACH_BIT(i, mask & ~(pending->names | pending->blobs))
		buffer_add(&pending->columns[i].data, &row.rows->columns[i][row.index],
			   sizeof(uint64_t));
	buffer_add(&pending->masks, &mask, sizeof(mask));
	buffer_add(&pending->contexts, &context, sizeof(context));
	buffer_add(&pending->row_keys, &key.within_type, sizeof(key.within_type));
	encoder->weight += (size_t)VARINT_MAX * (4 + pending->field_count);
}

static void add_event(struct encoder *encoder, const struct batch *batch, uint32_t event)
{
	type_id type = batch->type[event];
	unsigned cpu = batch->cpu[event];
	int64_t time = batch->time[event];
	const uint64_t *known = map_find(&encoder->key_numbers,
					 (uint64_t)batch->actor[event] << 32 | cpu << 16 | type, 0);
	uint32_t key =
		known ? (uint32_t)*known - 1 : add_key(encoder, type, cpu, batch->actor[event]);
	uint64_t step = (uint64_t)wrapping_sub(time, encoder->last_time);
	struct row row = batch_row(batch, event);
	struct span *span = &encoder->span;

	/* The low byte of a step is noise, and only spoils the statistics of the rest. */
	buffer_add_char(&encoder->time_low, (char)step);
	buffer_add_varint(&encoder->time_high, step >> 8);
	buffer_add_varint(&encoder->event_keys, key);
	add_fields(encoder, encoder->keys.items[key], batch, row);
	encoder->last_time = time;
	span->events++;
	span->first = MIN(span->first, time);
	span->last = MAX(span->last, time);
	if (UNLIKELY(type == EVENT_TRACE_LOST)) {
		span->gaps++;
		span->gaps_uncounted += !row_has(row, LOST_COUNT);
		span->lost += row_get(row, LOST_COUNT);
	}
}

/* Extents may run a chunk over, to stay with their block.queue, whose owner they tell. */
static bool has_room(const struct encoder *encoder, type_id next)
{
	if (LIKELY(encoder->span.events < CHUNK_EVENTS_USUAL && encoder->weight < WEIGHT_USUAL))
		return true;
	return next == EVENT_BLOCK_EXTENT && encoder->span.events < CHUNK_EVENTS_MAX &&
	       encoder->weight < WEIGHT_MAX;
}

uint32_t encoder_add(struct encoder *encoder, const struct batch *batch, uint32_t first)
{
	uint32_t end = batch->first_result;

	if (!encoder->span.events && first < end) {
		encoder->base_time = encoder->last_time = batch->time[first];
		encoder->counts.count = 0;
	}
	for (; first < end && has_room(encoder, batch->type[first]); first++)
		add_event(encoder, batch, first);
	return first;
}

static void write_masks(struct encoder *encoder, const uint64_t *masks, size_t rows, uint64_t *any)
{
	uint64_t all = UINT64_MAX;

	for (size_t row = 0; row < rows; row++) {
		all &= masks[row];
		*any |= masks[row];
	}
	buffer_add_varint(&encoder->chunk, all);
	buffer_add_varint(&encoder->chunk, *any);
	if (all == *any)
		return;
	for (size_t row = 0; row < rows; row++)
		buffer_add_varint(&encoder->content, masks[row] & ~all);
	stream_write(&encoder->packer, &encoder->chunk, &encoder->content);
}

/* The context comes first, because the other columns need it. */
static void write_columns(struct encoder *encoder, struct pending_type *pending, size_t rows)
{
	const uint64_t *masks = (const void *)pending->masks.data;
	struct grouping keys = { (const void *)pending->row_keys.data, pending->keys };
	struct grouping contexts = { NULL, 1 };
	uint64_t any = 0;

	write_masks(encoder, masks, rows, &any);
	if (pending->context >= 0 && any & BIT(pending->context)) {
		struct pending_column *column = &pending->columns[pending->context];

		contexts = (struct grouping){ (const void *)pending->contexts.data,
					      column->names + 1 };
		stream_write(&encoder->packer, &encoder->chunk, &column->data);
		column->names = column->last_new = 0;
		any &= ~BIT(pending->context);
	}
	EACH_BIT(i, any) {
		struct pending_column *column = &pending->columns[i];
		bool coded = (pending->names | pending->blobs) & BIT(i);

		if (!coded)
			numbers_encode(&encoder->content, (const void *)column->data.data,
				       (struct presence){ masks, BIT(i), rows }, contexts, keys,
				       &encoder->scratch);
		stream_write(&encoder->packer, &encoder->chunk,
			     coded ? &column->data : &encoder->content);
		column->data.size = column->names = column->last_new = 0;
	}
	pending->masks.size = pending->contexts.size = pending->row_keys.size = pending->keys = 0;
}

static void write_events(struct encoder *encoder)
{
	struct buffer *out = &encoder->chunk;
	struct buffer *streams[] = { &encoder->content,      &encoder->name_stream,
				     &encoder->actor_stream, &encoder->key_stream,
				     &encoder->event_keys,   &encoder->time_high,
				     &encoder->time_low };

	for (size_t i = 0; i < encoder->counts.count; i++) {
		struct type_count *count = &encoder->counts.items[i];
		struct pending_type *pending = encoder->by_type.items[count->type];

		count->count = (uint32_t)(pending->masks.size / sizeof(uint64_t));
		classify_fields(pending);
		type_write(&encoder->content, pending->type, count->count);
	}
	buffer_add_signed(out, encoder->base_time);
	for (size_t i = 0; i < ARRAY_COUNT(streams); i++)
		stream_write(&encoder->packer, out, streams[i]);
	for (size_t i = 0; i < encoder->counts.count; i++)
		write_columns(encoder, encoder->by_type.items[encoder->counts.items[i].type],
			      encoder->counts.items[i].count);
}

struct encoded encoder_finish(struct encoder *encoder, int64_t watermark)
{
	struct span span = encoder->span;

	span.watermark = MAX(watermark, span.watermark);
	span.reach = reach_end_chunk(&encoder->reach, span.first);
	encoder->chunk.size = 0;
	chunk_begin(&encoder->chunk, CHUNK_EVENTS);
	span_write(&encoder->chunk, &span);
	if (span.events)
		write_events(encoder);
	chunk_end(&encoder->chunk, 0);

	encoder->span = span_empty(span.sequence + 1, span.watermark);
	encoder->weight = encoder->keys.count = 0;
	map_clear(&encoder->key_numbers);
	map_clear(&encoder->actor_numbers);
	map_clear(&encoder->name_numbers);
	map_clear(&encoder->column_names);
	return (struct encoded){ span, encoder->counts.items,
				 span.events ? encoder->counts.count : 0, encoder->chunk.data,
				 encoder->chunk.size };
}
