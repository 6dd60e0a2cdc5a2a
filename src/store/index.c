/* Builds, writes and loads the index of a .ktr file. */
#include "store/index.h"

#include "store/chunk.h"

#define ENTRIES_MAX 512
#define TAIL_SIZE (CHUNK_FRAME_SIZE + 8)

static void halve(struct index *index)
{
	struct index_entry *entries = index->entries.items;

	index->entries.count /= 2;
	for (size_t i = 0; i < index->entries.count; i++) {
		entries[i] = entries[2 * i];
		span_join(&entries[i].span, &entries[2 * i + 1].span);
	}
	index->chunks_per_entry *= 2;
}

void index_add(struct index *index, uint64_t offset, const struct encoded *chunk)
{
	index->chunks_per_entry = MAX(index->chunks_per_entry, 1);
	if (index->chunks++ % index->chunks_per_entry) {
		span_join(&index->entries.items[index->entries.count - 1].span, &chunk->span);
	} else {
		if (index->entries.count == ENTRIES_MAX)
			halve(index);
		*VECTOR_ADD(index->entries) = (struct index_entry){ offset, chunk->span };
	}
	for (size_t i = 0; i < chunk->count_count; i++)
		*VECTOR_AT(index->totals, chunk->counts[i].type) += chunk->counts[i].count;
}

void index_write(const struct index *index, struct buffer *out, uint64_t offset,
		 const struct ktr_header *header, const struct trace *trace)
{
	AUTO_VALUE(buffer_free) struct buffer copy = { 0 };
	size_t start = chunk_begin(out, CHUNK_INDEX);

	header_write(&copy, header, trace);
	buffer_add_sized(out, copy.data, copy.size);
	buffer_add_varint(out, index->chunks);
	buffer_add_varint(out, index->entries.count);
	for (size_t i = 0; i < index->entries.count; i++) {
		buffer_add_varint(out, index->entries.items[i].offset);
		span_write(out, &index->entries.items[i].span);
	}
	for (size_t type = 0; type < index->totals.count; type++)
		if (index->totals.items[type])
			type_write(out, trace_type(trace, (type_id)type),
				   index->totals.items[type]);
	chunk_end(out, start);
	start = chunk_begin(out, CHUNK_TAIL);
	buffer_add_uint(out, offset, 8);
	chunk_end(out, start);
}

static bool read_chunk_at(struct input *in, uint64_t offset, enum chunk_kind kind,
			  struct cursor *body)
{
	struct chunk chunk;

	if (!input_seek(in, offset) || chunk_read(in, &chunk) != CHUNK_GOOD || chunk.kind != kind)
		return false;
	*body = chunk.body;
	return true;
}

bool index_load(struct index *index, struct input *in, struct trace *trace,
		struct buffer *header_room)
{
	struct cursor body, copy;
	struct ktr_header header;
	uint64_t offset, count;

	if (in->size < TAIL_SIZE || !read_chunk_at(in, in->size - TAIL_SIZE, CHUNK_TAIL, &body) ||
	    !cursor_u64(&body, &offset) || !read_chunk_at(in, offset, CHUNK_INDEX, &body) ||
	    in->offset != in->size - TAIL_SIZE || !cursor_sized(&body, &copy))
		return false;
	buffer_add(header_room, copy.at, cursor_left(&copy));
	if (!header_read(copy, &header) || !header_is_known(&header) ||
	    !cursor_varint(&body, &index->chunks) || !cursor_varint(&body, &count))
		return false;
	for (; count; count--) {
		struct index_entry *entry = VECTOR_ADD(index->entries);

		if (!cursor_varint(&body, &entry->offset) || !span_read(&body, &entry->span))
			return false;
	}
	while (cursor_left(&body)) {
		struct stored_type stored;

		if (!type_read(&body, trace, &stored))
			return false;
		*VECTOR_AT(index->totals, stored.type->id) += stored.count;
	}
	return true;
}

struct span index_span(const struct index *index)
{
	struct span span = span_empty(0, TIME_MIN);

	for (size_t i = 0; i < index->entries.count; i++)
		span_join(&span, &index->entries.items[i].span);
	return span;
}

void index_free(struct index *index)
{
	VECTOR_FREE(index->entries);
	VECTOR_FREE(index->totals);
	*index = (struct index){ 0 };
}
