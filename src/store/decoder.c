/* Reads event chunks. docs/file-format.md has the layout, and encoder.c is the mirror of this. */
#include "store/decoder.h"

#include "store/dictionary.h"
#include "store/encoder.h"
#include "store/numbers.h"

struct chunk_type {
	struct stored_type stored;
	uint32_t keys, first_row; /* the latter among the rows of all types */
};

struct chunk_key {
	task_info_id task_info;
	type_id type;
	uint16_t cpu;
	uint16_t type_number;
	bool wanted;
	uint32_t within_type;
};

struct decoder {
	struct trace *trace;
	struct packer packer;
	VECTOR(struct chunk_type) types;
	struct dictionary_reader dictionary;
	VECTOR(struct chunk_key) keys;
	VECTOR(string_id) column_names;
	struct cursor event_keys;
	bool row_keys_ready;
	struct buffer key_room, high_room, room, scratch;
	uint32_t next_row[TYPES_MAX];
	uint32_t contexts[CHUNK_EVENTS_MAX], row_keys[CHUNK_EVENTS_MAX];
	uint32_t unused_contexts[CHUNK_EVENTS_MAX]; /* cheaper to fill than to test for */
};

struct decoder *decoder_create(struct trace *trace)
{
	struct decoder *decoder = NEW(struct decoder);

	decoder->trace = trace;
	decoder->dictionary.trace = trace;
	return decoder;
}

void decoder_destroy(struct decoder *decoder)
{
	struct buffer *buffers[] = { &decoder->key_room, &decoder->high_room, &decoder->room,
				     &decoder->scratch };

	for (size_t i = 0; i < ARRAY_COUNT(buffers); i++)
		buffer_free(buffers[i]);
	packer_free(&decoder->packer);
	VECTOR_FREE(decoder->types);
	dictionary_reader_free(&decoder->dictionary);
	VECTOR_FREE(decoder->keys);
	VECTOR_FREE(decoder->column_names);
	free(decoder);
}

static bool read_types(struct decoder *decoder, struct cursor *in, uint64_t events, bool *wanted)
{
	struct cursor list;
	uint64_t rows = 0;

	decoder->types.count = 0;
	if (!stream_read(&decoder->packer, in, &decoder->room, &list))
		return false;
	while (cursor_left(&list) && decoder->types.count < TYPES_MAX) {
		struct chunk_type *type = VECTOR_ADD(decoder->types);

		if (!type_read(&list, decoder->trace, &type->stored) || !type->stored.count ||
		    type->stored.count > events - rows)
			return false;
		type->first_row = (uint32_t)rows;
		rows += type->stored.count;
		*wanted |= type->stored.type->wanted;
	}
	return rows == events;
}

static bool read_keys(struct decoder *decoder, struct cursor *in, uint64_t events)
{
	struct cursor list;

	decoder->keys.count = 0;
	if (!stream_read(&decoder->packer, in, &decoder->room, &list))
		return false;
	while (cursor_left(&list) && decoder->keys.count < events) {
		uint64_t number, cpu, task_info;

		if (!cursor_varint(&list, &number) || !cursor_varint(&list, &cpu) ||
		    !cursor_varint(&list, &task_info) || number >= decoder->types.count ||
		    task_info >= decoder->dictionary.task_infos.count ||
		    (cpu >= CPUS_MAX && cpu != CPU_UNKNOWN))
			return false;
		struct chunk_type *type = &decoder->types.items[number];

		*VECTOR_ADD(decoder->keys) = (struct chunk_key){
			decoder->dictionary.task_infos.items[task_info],
			type->stored.type->id,
			(uint16_t)cpu,
			(uint16_t)number,
			type->stored.type->wanted,
			type->keys++,
		};
	}
	return true;
}

/*
 * The next two loops see every event. Each has a function of its own, so that all it needs stays in
 * registers.
 */
static NOT_INLINE bool read_times(struct cursor high, const uint8_t *low, uint32_t events,
				  int64_t time, int64_t *times)
{
	for (uint32_t i = 0; i < events; i++) {
		uint64_t step;

		if (!cursor_short_varint(&high, &step))
			return false;
		times[i] = time = wrapping_add(time, (int64_t)(step << 8 | low[i]));
	}
	return true;
}

/* An unwanted event is written like the others, and then written over. */
static NOT_INLINE bool read_event_keys(struct decoder *decoder, uint32_t events,
				       struct batch *batch)
{
	const struct chunk_key *keys = decoder->keys.items;
	const size_t key_count = decoder->keys.count;
	const struct batch out = *batch;
	struct cursor numbers = decoder->event_keys;
	size_t count = 0;

	for (size_t i = 0; i < events; i++) {
		uint64_t number;

		if (!cursor_varint(&numbers, &number) || number >= key_count)
			return false;
		const struct chunk_key *key = &keys[number];

		out.time[count] = out.time[i];
		out.type[count] = key->type;
		out.cpu[count] = key->cpu;
		out.task_info[count] = key->task_info;
		out.row[count] = decoder->next_row[key->type_number]++;
		count += key->wanted;
	}
	batch->count = (uint32_t)count;
	return true;
}

static bool read_events(struct decoder *decoder, struct cursor *in, uint32_t events, int64_t time,
			struct batch *batch)
{
	struct cursor high, low;

	if (!stream_read(&decoder->packer, in, &decoder->key_room, &decoder->event_keys) ||
	    !stream_read(&decoder->packer, in, &decoder->high_room, &high) ||
	    !stream_read(&decoder->packer, in, &decoder->room, &low) || cursor_left(&low) != events)
		return false;
	memset(decoder->next_row, 0, decoder->types.count * sizeof(*decoder->next_row));
	batch_reserve(batch, events);
	if (!read_times(high, low.at, events, time, batch->time) ||
	    !read_event_keys(decoder, events, batch))
		return false;
	decoder->row_keys_ready = false;
	for (size_t i = 0; i < decoder->types.count; i++)
		if (decoder->next_row[i] != decoder->types.items[i].stored.count)
			return false;
	return true;
}

static struct grouping keys_of_rows(struct decoder *decoder, const struct chunk_type *type)
{
	struct cursor numbers = decoder->event_keys;
	uint64_t number, events = 0;

	for (size_t i = 0; !decoder->row_keys_ready && i < decoder->types.count; i++) {
		decoder->next_row[i] = decoder->types.items[i].first_row;
		events += decoder->types.items[i].stored.count;
	}
	for (; events && cursor_varint(&numbers, &number); events--) {
		const struct chunk_key *key = &decoder->keys.items[number];

		decoder->row_keys[decoder->next_row[key->type_number]++] = key->within_type;
	}
	decoder->row_keys_ready = true;
	return (struct grouping){ decoder->row_keys + type->first_row, type->keys };
}

static bool add_column_name(struct decoder *decoder, enum field_kind kind, uint64_t number)
{
	string_id *id = VECTOR_ADD(decoder->column_names);

	if (kind == FIELD_STACK)
		return dictionary_stack(&decoder->dictionary, number, id);
	return dictionary_name(&decoder->dictionary, number, id);
}

/* The usual rows, from `row` on: each has a name that came before, as one byte. Returns the next.
 */
static NOT_INLINE size_t read_known_names(const struct decoder *decoder, struct cursor *in,
					  struct presence presence, size_t row, uint64_t *values,
					  uint32_t *contexts)
{
	const string_id *names = decoder->column_names.items;
	const size_t count = decoder->column_names.count, farthest = MIN(count - 1, 0x7f);
	const size_t end = MIN(presence.rows, row + cursor_left(in));
	const uint8_t *back = in->at;

	for (; row < end && presence.masks[row] & presence.bit && *back - (size_t)1 < farthest;
	     row++) {
		size_t place = count - *back++;

		values[row] = names[place];
		contexts[row] = (uint32_t)place;
	}
	in->at = back;
	return row;
}

static bool read_name_column(struct decoder *decoder, struct cursor in, enum field_kind kind,
			     struct presence presence, uint64_t *values, uint32_t *contexts)
{
	uint64_t back, last_new = 0;
	int64_t step;

	/* Place 0 is the context of rows without a value. */
	decoder->column_names.count = 0;
	(void)VECTOR_ADD(decoder->column_names);
	for (size_t row = 0; row < presence.rows; row++) {
		size_t count = decoder->column_names.count, place = 0;

		if (presence.masks[row] & presence.bit) {
			row = read_known_names(decoder, &in, presence, row, values, contexts);
			if (row == presence.rows)
				break;
		}
		if (presence.masks[row] & presence.bit) {
			if (!cursor_varint(&in, &back) || back >= count)
				return false;
			place = count - back;
			if (!back && (!cursor_signed(&in, &step) ||
				      !add_column_name(decoder, kind, last_new += (uint64_t)step)))
				return false;
		}
		values[row] = decoder->column_names.items[place];
		contexts[row] = (uint32_t)place;
	}
	return true;
}

static bool read_blob_column(struct cursor in, struct presence presence, uint64_t *values,
			     struct batch *batch)
{
	for (size_t row = 0; row < presence.rows; row++) {
		struct cursor blob;

		if (!(presence.masks[row] & presence.bit))
			continue;
		if (!cursor_sized(&in, &blob) || batch->blobs.size > STREAM_BYTES_MAX)
			return false;
		values[row] = batch_add_blob(batch, blob.at, cursor_left(&blob));
	}
	return true;
}

static void fill_masks(uint64_t *masks, size_t count, uint64_t mask)
{
	masks[0] = mask;
	for (size_t done = 1; done < count; done *= 2)
		memcpy(masks + done, masks, MIN(done, count - done) * sizeof(*masks));
}

static bool read_masks(struct decoder *decoder, struct cursor *in, struct rows *rows, uint64_t all,
		       uint64_t any, uint64_t needed)
{
	struct cursor masks;

	fill_masks(rows->present, rows->count, all & needed);
	if (!(needed & ~all))
		return all == any || stream_skip(in);
	if (!stream_read(&decoder->packer, in, &decoder->room, &masks))
		return false;
	for (uint32_t row = 0; row < rows->count; row++) {
		uint64_t mask;

		if (!cursor_varint(&masks, &mask))
			return false;
		rows->present[row] |= mask & needed;
	}
	return true;
}

/* So far the masks have the file's numbers for the fields. */
static void translate_masks(const struct stored_type *stored, struct rows *rows, uint64_t decoded)
{
	bool same = true;

	EACH_BIT(i, decoded)
		same &= stored->indexes[i] == i;
	for (uint32_t row = 0; !same && row < rows->count; row++) {
		uint64_t mask = 0;

		EACH_BIT(i, rows->present[row])
			mask |= BIT(stored->indexes[i]);
		rows->present[row] = mask;
	}
}

static bool read_column(struct decoder *decoder, struct cursor *in, const struct chunk_type *type,
			unsigned field, struct grouping *contexts, struct batch *batch)
{
	const struct stored_type *stored = &type->stored;
	struct rows *rows = batch_rows(batch, stored->type->id);
	struct presence presence = { rows->present, BIT(field), rows->count };
	uint64_t *values = rows->columns[stored->indexes[field]];
	struct cursor column;

	if (!stream_read(&decoder->packer, in, &decoder->room, &column))
		return false;
	if (kind_is_blob(stored->kinds[field]))
		return read_blob_column(column, presence, values, batch);
	if (!kind_is_name(stored->kinds[field])) {
		bool by_key = numbers_prediction(column) == PREDICT_BY_KEY;

		return numbers_decode(column, values, presence,
				      by_key ? keys_of_rows(decoder, type) : *contexts,
				      &decoder->scratch);
	}
	if ((int)field != stored->context)
		return read_name_column(decoder, column, stored->kinds[field], presence, values,
					decoder->unused_contexts);
	bool good = read_name_column(decoder, column, stored->kinds[field], presence, values,
				     decoder->contexts);

	*contexts = (struct grouping){ decoder->contexts, decoder->column_names.count };
	return good;
}

static bool read_rows(struct decoder *decoder, struct cursor *in, const struct chunk_type *type,
		      struct batch *batch)
{
	const struct stored_type *stored = &type->stored;
	uint64_t context = stored->context < 0 ? 0 : BIT(stored->context);
	struct grouping contexts = { NULL, 1 };
	uint64_t all, any, needed = 0;

	if (!cursor_varint(in, &all) || !cursor_varint(in, &any) || all & ~any ||
	    (stored->field_count < 64 && any >> stored->field_count))
		return false;
	if (!stored->type->wanted) {
		for (int left = __builtin_popcountll(any) + (all != any); left; left--)
			if (!stream_skip(in))
				return false;
		return true;
	}
	EACH_BIT(i, any)
		if (stored->type->wanted_fields & BIT(stored->indexes[i]))
			needed |= BIT(i) | (any & context);
	struct rows *rows = batch_reserve_rows(batch, stored->type->id, (uint32_t)stored->count);

	if (rows->count)
		return false;
	rows->count = (uint32_t)stored->count;
	if (!read_masks(decoder, in, rows, all, any, needed))
		return false;
	for (int pass = 0; pass < 2; pass++)
		EACH_BIT(i, any & (pass ? ~context : context))
			if (needed & BIT(i)
				    ? !read_column(decoder, in, type, (unsigned)i, &contexts, batch)
				    : !stream_skip(in))
				return false;
	translate_masks(stored, rows, needed);
	return true;
}

static bool decode(struct decoder *decoder, const struct span *span, struct cursor *in,
		   struct batch *batch)
{
	uint64_t events = span->events;
	bool wanted = false;
	int64_t base_time;

	if (events > CHUNK_EVENTS_MAX || !cursor_signed(in, &base_time) ||
	    !read_types(decoder, in, events, &wanted))
		return false;
	if (!wanted)
		return true;
	if (!dictionary_read(&decoder->dictionary, &decoder->packer, in, span->version, events) ||
	    !read_keys(decoder, in, events) ||
	    !read_events(decoder, in, (uint32_t)events, base_time, batch))
		return false;
	for (size_t i = 0; i < decoder->types.count; i++)
		if (!read_rows(decoder, in, &decoder->types.items[i], batch))
			return false;
	return true;
}

bool decoder_decode(struct decoder *decoder, const struct span *span, struct cursor in,
		    struct batch *batch)
{
	if (!span->events || decode(decoder, span, &in, batch))
		return true;
	batch_clear(batch);
	return false;
}
