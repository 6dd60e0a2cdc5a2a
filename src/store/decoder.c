/* Reads event chunks. docs/file-format.md has the layout, and encoder.c is the mirror of this. */
#include "store/decoder.h"

#include "store/dictionary.h"
#include "store/encoder.h"
#include "store/numbers.h"

struct chunk_type {
	struct stored_type stored;
	uint32_t keys, first_row; /* the latter among the rows of all types */
	/* Of the trace's type, as it was at decoder_prepare. */
	type_id id;
	bool wanted;
	uint64_t wanted_fields;
};

/* Until decoder_finish, its values are places among its own part of `name_numbers`. */
struct name_column {
	uint64_t *values;
	size_t rows, first_name, name_count;
	enum field_kind kind;
};

struct chunk_key {
	uint32_t task_info; /* its number in the dictionary */
	type_id type;
	uint16_t cpu;
	uint16_t type_number;
	bool wanted;
	uint32_t within_type;
	uint32_t first_row; /* its type's */
};

struct decoder {
	struct trace *trace;
	struct packer packer;

	/* The chunk at hand. */
	struct span span;
	int64_t base_time;
	struct cursor rest; /* from its dictionary on */
	struct batch *batch;
	bool good, wanted, all_wanted;

	VECTOR(struct chunk_type) types;
	struct dictionary_reader dictionary;
	VECTOR(struct chunk_key) keys;
	uint64_t task_infos_used;
	VECTOR(struct name_column) name_columns;
	VECTOR(uint64_t) name_numbers; /* in the dictionary */
	VECTOR(string_id) name_ids;
	struct cursor event_keys;
	struct buffer key_room, high_room, room, scratch;
	uint32_t next_row[TYPES_MAX];
	uint32_t contexts[CHUNK_EVENTS_MAX];
	/* By type and then by row. A damaged chunk may give its last type all of the events. */
	uint32_t row_keys[2 * CHUNK_EVENTS_MAX];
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
	VECTOR_FREE(decoder->name_columns);
	VECTOR_FREE(decoder->name_numbers);
	VECTOR_FREE(decoder->name_ids);
	free(decoder);
}

static bool read_types(struct decoder *decoder, struct cursor *in, uint64_t events)
{
	struct cursor list;
	uint64_t rows = 0;

	if (!stream_read(&decoder->packer, in, &decoder->room, &list))
		return false;
	while (cursor_left(&list) && decoder->types.count < TYPES_MAX) {
		struct chunk_type *type = VECTOR_ADD(decoder->types);

		if (!type_read(&list, decoder->trace, &type->stored) || !type->stored.count ||
		    type->stored.count > events - rows)
			return false;
		type->first_row = (uint32_t)rows;
		rows += type->stored.count;
	}
	return rows == events;
}

static void reserve_rows(struct decoder *decoder)
{
	for (size_t i = 0; i < decoder->types.count; i++) {
		struct chunk_type *type = &decoder->types.items[i];

		type->id = type->stored.type->id;
		type->wanted = type->stored.type->wanted;
		type->wanted_fields = type->stored.type->wanted_fields;
		decoder->wanted |= type->wanted;
		decoder->all_wanted &= type->wanted;
		if (type->wanted)
			batch_reserve_rows(decoder->batch, type->id, (uint32_t)type->stored.count);
	}
}

static bool read_keys(struct decoder *decoder, struct cursor *in, uint64_t events)
{
	struct cursor list;

	decoder->keys.count = decoder->task_infos_used = 0;
	if (!stream_read(&decoder->packer, in, &decoder->room, &list))
		return false;
	while (cursor_left(&list) && decoder->keys.count < events) {
		uint64_t number, cpu, task_info;

		if (!cursor_varint(&list, &number) || !cursor_varint(&list, &cpu) ||
		    !cursor_varint(&list, &task_info) || number >= decoder->types.count ||
		    task_info >= events || (cpu >= CPUS_MAX && cpu != CPU_UNKNOWN))
			return false;
		struct chunk_type *type = &decoder->types.items[number];

		decoder->task_infos_used = MAX(decoder->task_infos_used, task_info + 1);
		*VECTOR_ADD(decoder->keys) = (struct chunk_key){
			(uint32_t)task_info, type->id,     (uint16_t)cpu,   (uint16_t)number,
			type->wanted,        type->keys++, type->first_row,
		};
	}
	return true;
}

static inline uint32_t take_row(struct decoder *decoder, const struct chunk_key *key)
{
	uint32_t row = decoder->next_row[key->type_number]++;

	decoder->row_keys[key->first_row + row] = key->within_type;
	return row;
}

/*
 * The next three loops see every event. Each has a function of its own, so that all it needs stays
 * in registers.
 */
static NOT_INLINE bool read_times(struct cursor high, const uint8_t *low, size_t events,
				  int64_t time, int64_t *times)
{
	for (size_t i = 0; i < events;) {
		size_t end = MIN(i + SHORT_VARINTS, events);
		uint64_t step;

		if (end - i == SHORT_VARINTS && cursor_at_short_varints(&high)) {
#pragma GCC unroll 8
			for (size_t k = 0; k < SHORT_VARINTS; k++)
				times[i + k] = time =
					wrapping_add(time, high.at[k] << 8 | low[i + k]);
			high.at += SHORT_VARINTS;
			i = end;
		}
		for (; i < end; i++) {
			if (!cursor_short_varint(&high, &step))
				return false;
			times[i] = time = wrapping_add(time, (int64_t)(step << 8 | low[i]));
		}
	}
	return true;
}

/* The usual chunk: all its events are wanted, and have keys of one byte. */
static NOT_INLINE bool read_byte_keys(struct decoder *decoder, size_t events, struct batch *batch)
{
	const struct chunk_key *keys = decoder->keys.items;
	const size_t key_count = MIN(decoder->keys.count, 0x80);
	const struct batch out = *batch;
	const uint8_t *numbers = decoder->event_keys.at;

	for (size_t i = 0; i < events; i++) {
		if (numbers[i] >= key_count)
			return false;
		const struct chunk_key key = keys[numbers[i]];

		out.type[i] = key.type;
		out.cpu[i] = key.cpu;
		out.task_info[i] = key.task_info;
		out.row[i] = take_row(decoder, &key);
	}
	batch->count = (uint32_t)events;
	return true;
}

/* An unwanted event is written like the others, and then written over. */
static NOT_INLINE bool read_event_keys(struct decoder *decoder, size_t events, struct batch *batch)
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
		out.row[count] = take_row(decoder, key);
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
	bool usual = decoder->all_wanted && cursor_left(&decoder->event_keys) == events;

	if (!read_times(high, low.at, events, time, batch->time) ||
	    !(usual ? read_byte_keys : read_event_keys)(decoder, events, batch))
		return false;
	for (size_t i = 0; i < decoder->types.count; i++)
		if (decoder->next_row[i] != decoder->types.items[i].stored.count)
			return false;
	return true;
}

/* The usual rows, from `row` on: each has a name that came before, as one byte. Returns the next.
 */
static inline size_t read_known_names(size_t count, struct cursor *in, size_t rows, size_t row,
				      uint64_t *values)
{
	const size_t farthest = MIN(count - 1, 0x7f);
	const size_t end = MIN(rows, row + cursor_left(in));
	const uint8_t *back = in->at;

	for (; row < end && *back - (size_t)1 < farthest; row++)
		values[row] = count - *back++;
	in->at = back;
	return row;
}

/* Returns the number of places, or 0. Place 0 is the context of rows without a value. */
static NOT_INLINE size_t read_name_column(struct decoder *decoder, struct cursor in,
					  enum field_kind kind, struct presence presence,
					  uint64_t *values)
{
	size_t first = decoder->name_numbers.count, count = 1;
	uint64_t back, last_new = 0;
	int64_t step;

	for (size_t row = 0; row < presence.rows; row++) {
		if (presence.in_all && (row = read_known_names(count, &in, presence.rows, row,
							       values)) == presence.rows)
			break;
		values[row] = 0;
		if (!(presence.masks[row] & presence.bit))
			continue;
		if (!cursor_varint(&in, &back) || back >= count)
			return 0;
		values[row] = count - back;
		if (LIKELY(back))
			continue;
		if (!cursor_signed(&in, &step))
			return 0;
		*VECTOR_ADD(decoder->name_numbers) = last_new += (uint64_t)step;
		count++;
	}
	*VECTOR_ADD(decoder->name_columns) =
		(struct name_column){ values, presence.rows, first, count - 1, kind };
	return count;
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

/* The places in the context's column, which the others' predictions go by. */
struct contexts {
	/* NULL if the type has no context, or once they are in `grouping`. */
	const uint64_t *places;
	struct grouping grouping;
};

static struct grouping grouping_for(struct decoder *decoder, const struct chunk_type *type,
				    enum prediction prediction, struct contexts *contexts)
{
	if (prediction == PREDICT_BY_KEY)
		return (struct grouping){ decoder->row_keys + type->first_row, type->keys };
	if (prediction == PREDICT_BY_CONTEXT && contexts->places) {
		const uint64_t *places = TAKE(contexts->places);

		for (size_t row = 0, rows = type->stored.count; row < rows; row++)
			decoder->contexts[row] = (uint32_t)places[row];
		contexts->grouping.of_row = decoder->contexts;
	}
	return contexts->grouping;
}

static bool read_column(struct decoder *decoder, struct cursor *in, const struct chunk_type *type,
			unsigned field, bool in_all, struct contexts *contexts)
{
	const struct stored_type *stored = &type->stored;
	struct rows *rows = batch_rows(decoder->batch, type->id);
	struct presence presence = { rows->present, BIT(field), rows->count, in_all };
	uint64_t *values = rows->columns[stored->indexes[field]];
	struct cursor column;

	if (!stream_read(&decoder->packer, in, &decoder->room, &column))
		return false;
	if (kind_is_blob(stored->kinds[field]))
		return read_blob_column(column, presence, values, decoder->batch);
	if (!kind_is_name(stored->kinds[field]))
		return numbers_decode(
			column, values, presence,
			grouping_for(decoder, type, numbers_prediction(column), contexts),
			&decoder->scratch);
	size_t places = read_name_column(decoder, column, stored->kinds[field], presence, values);

	if ((int)field == stored->context)
		*contexts = (struct contexts){ values, { .count = places } };
	return places;
}

static bool read_rows(struct decoder *decoder, struct cursor *in, const struct chunk_type *type,
		      struct batch *batch)
{
	const struct stored_type *stored = &type->stored;
	uint64_t context = stored->context < 0 ? 0 : BIT(stored->context);
	struct contexts contexts = { .grouping.count = 1 };
	uint64_t all, any, needed = 0;

	if (!cursor_varint(in, &all) || !cursor_varint(in, &any) || all & ~any ||
	    (stored->field_count < 64 && any >> stored->field_count))
		return false;
	if (!type->wanted) {
		for (int left = __builtin_popcountll(any) + (all != any); left; left--)
			if (!stream_skip(in))
				return false;
		return true;
	}
	EACH_BIT(i, any)
		if (type->wanted_fields & BIT(stored->indexes[i]))
			needed |= BIT(i) | (any & context);
	struct rows *rows = batch_rows(batch, type->id);

	if (rows->count)
		return false;
	rows->count = (uint32_t)stored->count;
	if (!read_masks(decoder, in, rows, all, any, needed))
		return false;
	for (int pass = 0; pass < 2; pass++)
		EACH_BIT(i, any & (pass ? ~context : context))
			if (needed & BIT(i) ? !read_column(decoder, in, type, (unsigned)i,
							   all & BIT(i), &contexts)
					    : !stream_skip(in))
				return false;
	translate_masks(stored, rows, needed);
	return true;
}

void decoder_prepare(struct decoder *decoder, const struct span *span, struct cursor in,
		     struct batch *batch)
{
	decoder->span = *span;
	decoder->batch = batch;
	decoder->wanted = false;
	decoder->all_wanted = true;
	decoder->types.count = decoder->name_columns.count = decoder->name_numbers.count = 0;
	decoder->good = !span->events || (span->events <= CHUNK_EVENTS_MAX &&
					  cursor_signed(&in, &decoder->base_time) &&
					  read_types(decoder, &in, span->events));
	decoder->rest = in;
	if (decoder->good)
		reserve_rows(decoder);
}

bool decoder_is_current(const struct decoder *decoder)
{
	for (size_t i = 0; decoder->good && i < decoder->types.count; i++) {
		const struct chunk_type *type = &decoder->types.items[i];
		const struct event_type *now = type->stored.type;

		if (type->wanted != now->wanted || type->wanted_fields != now->wanted_fields ||
		    (type->wanted &&
		     batch_rows(decoder->batch, type->id)->column_count != now->field_count))
			return false;
	}
	return true;
}

void decoder_unpack(struct decoder *decoder)
{
	struct cursor in = decoder->rest;
	uint32_t events = (uint32_t)decoder->span.events;

	if (!decoder->wanted)
		return;
	decoder->good = dictionary_skip(&in, decoder->span.version) &&
			read_keys(decoder, &in, events) &&
			read_events(decoder, &in, events, decoder->base_time, decoder->batch);
	for (size_t i = 0; decoder->good && i < decoder->types.count; i++)
		decoder->good = read_rows(decoder, &in, &decoder->types.items[i], decoder->batch);
}

static bool look_up_names(struct decoder *decoder, const struct name_column *column)
{
	(void)VECTOR_AT(decoder->name_ids, column->name_count);
	string_id *ids = decoder->name_ids.items;
	uint64_t *values = column->values;

	for (size_t i = 0; i < column->name_count; i++) {
		uint64_t number = decoder->name_numbers.items[column->first_name + i];

		if (!(column->kind == FIELD_STACK ? dictionary_stack : dictionary_name)(
			    &decoder->dictionary, number, &ids[i + 1]))
			return false;
	}
	const size_t rows = column->rows;

#pragma GCC unroll 4
	for (size_t row = 0; row < rows; row++)
		values[row] = ids[values[row]];
	return true;
}

static bool is_stamped_late(type_id type)
{
	return type == EVENT_TRACE_OMITTED || type == EVENT_TRACE_SPAN ||
	       type == EVENT_TRACE_SUMMED;
}

/* In the order of their last events. Most chunks have few, which a short way back finds. */
static void renew_task_infos(struct decoder *decoder)
{
	const task_info_id *ids = decoder->dictionary.task_infos.items;
	const task_info_id *numbers = decoder->batch->task_info;
	size_t count = decoder->dictionary.task_infos.count;
	AUTO(free) bool *seen = NEW_ARRAY(bool, count);
	AUTO(free) task_info_id *latest_first = NEW_ARRAY(task_info_id, count);
	size_t found = 0;

	for (size_t i = decoder->batch->count; i-- && found < count;) {
		if (seen[numbers[i]] || is_stamped_late(decoder->batch->type[i]))
			continue;
		seen[numbers[i]] = true;
		latest_first[found++] = ids[numbers[i]];
	}
	while (found--)
		trace_renew_task_info(decoder->trace, latest_first[found]);
}

static bool look_up_all(struct decoder *decoder)
{
	struct dictionary_reader *dictionary = &decoder->dictionary;
	task_info_id *stamps = decoder->batch->task_info;

	if (!dictionary_read(dictionary, &decoder->packer, &decoder->rest, decoder->span.version,
			     decoder->span.events) ||
	    decoder->task_infos_used > dictionary->task_infos.count)
		return false;
	const task_info_id *ids = dictionary->task_infos.items;
	const size_t count = decoder->batch->count;

	renew_task_infos(decoder);
#pragma GCC unroll 4
	for (size_t i = 0; i < count; i++)
		stamps[i] = ids[stamps[i]];
	for (size_t i = 0; i < decoder->name_columns.count; i++)
		if (!look_up_names(decoder, &decoder->name_columns.items[i]))
			return false;
	return true;
}

bool decoder_finish(struct decoder *decoder)
{
	if (decoder->good && (!decoder->wanted || look_up_all(decoder)))
		return true;
	batch_clear(decoder->batch);
	return false;
}

bool decoder_decode(struct decoder *decoder, const struct span *span, struct cursor in,
		    struct batch *batch)
{
	decoder_prepare(decoder, span, in, batch);
	decoder_unpack(decoder);
	return decoder_finish(decoder);
}
