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

/* A name is how far back among the column's distinct names it is, or 0 and a new one. */
static void gather_names(struct pending_column *column, struct gathering from,
			 struct dictionary_writer *dictionary, uint32_t *contexts)
{
	struct {
		string_id id;
		uint32_t place; /* from 1 */
	} recent[RECENT_NAMES] = { 0 };
	char *at = buffer_reserve(&column->data, from.count * (1 + VARINT_MAX));
	uint32_t known = column->names;

	for (size_t i = 0; i < from.count; i++) {
		if (!(from.masks[i] & from.bit))
			continue;
		string_id id = (string_id)from.values[from.picked[i].row];
		uint32_t place =
			recent[id % RECENT_NAMES].id == id ? recent[id % RECENT_NAMES].place : 0;

		if (UNLIKELY(!place)) {
			uint64_t *found = map_at(&dictionary->in_columns, id, (uintptr_t)column);

			if (!*found)
				*found = known + 1;
			place = (uint32_t)*found;
			recent[id % RECENT_NAMES].id = id;
			recent[id % RECENT_NAMES].place = place;
		}
		at = put_varint(at, known + 1 - place);
		if (UNLIKELY(place > known)) {
			uint32_t number = from.stacks ? dictionary_stack_number(dictionary, id)
						      : dictionary_name_number(dictionary, id);

			at = put_varint(at, zigzag((uint64_t)number - column->last_new));
			column->last_new = number;
			known++;
		}
		if (contexts)
			contexts[i] = place;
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
	uint64_t stored = 0, any = 0;
	size_t weight = count * 4 * VARINT_MAX;

	for (unsigned i = 0; i < type->field_count; i++)
		stored |= type->fields[i].flags & FIELD_DERIVED ? 0 : BIT(i);
	for (size_t i = 0; i < count; i++) {
		any |= masks[i] = present[picked[i].row] & stored;
		keys[i] = picked[i].key;
	}
	memset(contexts, 0, count * sizeof(*contexts));
	pending->count += (uint32_t)count;
	EACH_BIT(i, any) {
		struct gathering from = { picked, masks, rows->columns[i],
					  BIT(i), count, type->fields[i].kind == FIELD_STACK };
		struct pending_column *column = &pending->columns[i];
		size_t before = column->data.size;

		if (kind_is_name(type->fields[i].kind))
			gather_names(column, from, dictionary, (int)i == context ? contexts : NULL);
		else if (kind_is_blob(type->fields[i].kind))
			gather_blobs(column, from, batch);
		else
			gather_numbers(column, from);
		weight += column->data.size - before + 2 * count;
	}
	return weight;
}

static uint64_t write_masks(const uint64_t *masks, size_t rows, struct packer *packer,
			    struct buffer *chunk, struct buffer *content)
{
	uint64_t all = UINT64_MAX, any = 0;

	for (size_t row = 0; row < rows; row++) {
		all &= masks[row];
		any |= masks[row];
	}
	buffer_add_varint(chunk, all);
	buffer_add_varint(chunk, any);
	if (all == any)
		return any;
	char *at = buffer_reserve(content, rows * VARINT_MAX);

	for (size_t row = 0; row < rows; row++)
		at = put_varint(at, masks[row] & ~all);
	buffer_commit(content, at);
	stream_write(packer, chunk, content);
	return any;
}

/* The context comes first, because the other columns need it. */
void pending_rows_write(struct pending_rows *pending, struct packer *packer, struct buffer *chunk,
			struct buffer *content, struct buffer *scratch)
{
	const struct event_type *type = pending->type;
	const uint64_t *masks = (const void *)pending->masks.data;
	struct grouping keys = { (const void *)pending->row_keys.data, pending->keys };
	struct grouping contexts = { NULL, 1 };
	uint64_t any = write_masks(masks, pending->count, packer, chunk, content);
	int context = context_field(type->fields, type->field_count);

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
}

void pending_rows_free(struct pending_rows *pending)
{
	for (unsigned i = 0; i < FIELDS_MAX; i++)
		buffer_free(&pending->columns[i].data);
	buffer_free(&pending->masks);
	buffer_free(&pending->contexts);
	buffer_free(&pending->row_keys);
}
