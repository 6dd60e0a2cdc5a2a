/* Gathers and writes the columns of one type. */
#include "store/pending.h"

#include "store/description.h"
#include "store/numbers.h"

#define RECENT_NAMES 64

/* One field of the rows that are being added. */
struct gathering {
	const struct picked_row *picked;
	const uint64_t *masks, *values;
	uint64_t bit;
	size_t count;
	bool stacks;
};

static void *extend(struct buffer *buffer, size_t count, size_t size)
{
	void *room = buffer_reserve(buffer, count * size);

	buffer->size += count * size;
	return room;
}

static void gather_numbers(struct pending_column *column, struct gathering from)
{
	uint64_t *at = (void *)buffer_reserve(&column->data, (from.count + 1) * sizeof(*at));

	for (size_t i = 0; i < from.count; i++) {
		*at = from.values[from.picked[i].row];
		at += !!(from.masks[i] & from.bit);
	}
	buffer_commit(&column->data, (char *)at);
}

/* The name's place among the column's distinct ones, from 1. It is added if it is new. */
static NOT_INLINE uint32_t place_name(const struct pending_column *column, string_id id,
				      uint32_t known, struct dictionary_writer *dictionary)
{
	uint64_t *found = map_at(&dictionary->in_columns, id, (uintptr_t)column);

	if (!*found)
		*found = known + 1;
	return (uint32_t)*found;
}

static NOT_INLINE char *put_new_name(struct pending_column *column, char *at, string_id id,
				     bool is_stack, struct dictionary_writer *dictionary)
{
	uint32_t number = is_stack ? dictionary_stack_number(dictionary, id)
				   : dictionary_name_number(dictionary, id);

	*at++ = 0;
	at = put_varint(at, zigzag((uint64_t)number - column->last_new));
	column->last_new = number;
	return at;
}

/* A name is how far back among the column's distinct names it is, or 0 and a new one. */
static void gather_names(struct pending_column *column, const struct gathering from,
			 struct dictionary_writer *dictionary, uint32_t *places)
{
	struct recent_name {
		uint64_t id;
		uint32_t place;
	} recent[RECENT_NAMES];
	char *at = buffer_reserve(&column->data, from.count * (1 + VARINT_MAX));
	uint32_t known = column->names;

	memset(recent, 0xff, sizeof(recent));
	for (size_t i = 0; i < from.count; i++) {
		if (!(from.masks[i] & from.bit))
			continue;
		string_id id = (string_id)from.values[from.picked[i].row];
		struct recent_name *name = &recent[id % RECENT_NAMES];

		if (UNLIKELY(name->id != id)) {
			*name = (struct recent_name){ id,
						      place_name(column, id, known, dictionary) };
			if (name->place > known) {
				places[i] = known = name->place;
				at = put_new_name(column, at, id, from.stacks, dictionary);
				continue;
			}
		}
		places[i] = name->place;
		at = put_varint(at, known + 1 - name->place);
	}
	column->names = known;
	buffer_commit(&column->data, at);
}

static void gather_blobs(struct pending_column *column, struct gathering from,
			 const struct batch *batch)
{
	for (size_t i = 0; i < from.count; i++) {
		if (!(from.masks[i] & from.bit))
			continue;
		struct text text = batch_text(batch, FIELD_BYTES, from.values[from.picked[i].row]);

		buffer_add_sized(&column->data, text.data, text.length);
	}
}

size_t pending_rows_add(struct pending_rows *pending, const struct batch *batch,
			const struct picked_row *picked, size_t count,
			struct dictionary_writer *dictionary)
{
	const struct event_type *type = pending->type;
	const struct rows *rows = batch_rows(batch, type->id);
	const uint64_t *present = rows->present;
	uint64_t *masks = extend(&pending->masks, count, sizeof(*masks));
	uint32_t *keys = extend(&pending->row_keys, count, sizeof(*keys));
	uint32_t *contexts = extend(&pending->contexts, count, sizeof(*contexts));
	int context = context_field(type->fields, type->field_count);
	uint32_t unused_places[PICKED_ROWS_MAX]; /* cheaper to fill than to test for */
	uint64_t stored = 0, all = pending->count ? pending->in_all : UINT64_MAX, any = 0;
	size_t weight = count * 4 * VARINT_MAX;

	for (unsigned i = 0; i < type->field_count; i++)
		stored |= type->fields[i].flags & FIELD_DERIVED ? 0 : BIT(i);
	for (size_t i = 0; i < count; i++) {
		uint64_t mask = present[picked[i].row] & stored;

		all &= mask;
		any |= mask;
		masks[i] = mask;
		keys[i] = picked[i].key;
	}
	pending->in_all = all;
	pending->in_any |= any;
	memset(contexts, 0, count * sizeof(*contexts));
	pending->count += (uint32_t)count;
	EACH_BIT(i, any) {
		struct gathering from = { picked, masks, rows->columns[i],
					  BIT(i), count, type->fields[i].kind == FIELD_STACK };
		struct pending_column *column = &pending->columns[i];
		size_t before = column->data.size;

		if (kind_is_name(type->fields[i].kind))
			gather_names(column, from, dictionary,
				     (int)i == context ? contexts : unused_places);
		else if (kind_is_blob(type->fields[i].kind))
			gather_blobs(column, from, batch);
		else
			gather_numbers(column, from);
		weight += column->data.size - before + 2 * count;
	}
	return weight;
}

static void write_masks(const struct pending_rows *pending, struct packer *packer,
			struct buffer *chunk, struct buffer *content)
{
	const uint64_t *masks = (const void *)pending->masks.data, all = pending->in_all;

	buffer_add_varint(chunk, all);
	buffer_add_varint(chunk, pending->in_any);
	if (all == pending->in_any)
		return;
	char *at = buffer_reserve(content, (size_t)pending->count * VARINT_MAX);

	for (size_t row = 0, rows = pending->count; row < rows; row++)
		at = put_varint(at, masks[row] & ~all);
	buffer_commit(content, at);
	stream_write(packer, chunk, content);
}

/* The context comes first, because the other columns need it. */
void pending_rows_write(struct pending_rows *pending, struct packer *packer, struct buffer *chunk,
			struct buffer *content, struct buffer *scratch)
{
	const struct event_type *type = pending->type;
	const uint64_t *masks = (const void *)pending->masks.data;
	struct grouping keys = { (const void *)pending->row_keys.data, pending->keys };
	struct grouping contexts = { NULL, 1 };
	uint64_t any = pending->in_any;
	int context = context_field(type->fields, type->field_count);

	write_masks(pending, packer, chunk, content);
	if (context >= 0 && any & BIT(context)) {
		struct pending_column *column = &pending->columns[context];

		contexts = (struct grouping){ (const void *)pending->contexts.data,
					      column->names + 1 };
		stream_write(packer, chunk, &column->data);
		column->names = column->last_new = 0;
		any &= ~BIT(context);
	}
	EACH_BIT(i, any) {
		struct pending_column *column = &pending->columns[i];
		bool coded =
			kind_is_name(type->fields[i].kind) || kind_is_blob(type->fields[i].kind);

		if (!coded)
			numbers_encode(content, (const void *)column->data.data,
				       column->data.size / sizeof(uint64_t),
				       (struct presence){ masks, BIT(i), pending->count }, contexts,
				       keys, scratch);
		stream_write(packer, chunk, coded ? &column->data : content);
		column->data.size = column->names = column->last_new = 0;
	}
	pending->masks.size = pending->contexts.size = pending->row_keys.size = 0;
	pending->count = pending->keys = 0;
	pending->in_any = 0;
}

void pending_rows_free(struct pending_rows *pending)
{
	for (unsigned i = 0; i < FIELDS_MAX; i++)
		buffer_free(&pending->columns[i].data);
	buffer_free(&pending->masks);
	buffer_free(&pending->contexts);
	buffer_free(&pending->row_keys);
}
