/* Frames chunks, and finds them again. */
#include "store/chunk.h"

#include <xxhash.h>

uint64_t chunk_checksum(uint32_t kind, const void *body, size_t size)
{
	return XXH3_64bits_withSeed(body, size, kind);
}

size_t chunk_begin(struct buffer *out, enum chunk_kind kind)
{
	size_t start = out->size;

	buffer_add(out, CHUNK_MARKER, CHUNK_MARKER_SIZE);
	buffer_add_uint(out, kind, 4);
	buffer_add_repeated(out, 0, CHUNK_FRAME_SIZE - CHUNK_MARKER_SIZE - 4);
	return start;
}

void chunk_end(struct buffer *out, size_t start)
{
	struct cursor frame = cursor_over(out->data + start + CHUNK_MARKER_SIZE, 4);
	size_t end = out->size, size = end - start - CHUNK_FRAME_SIZE;
	uint32_t kind = 0;

	cursor_u32(&frame, &kind);
	uint64_t checksum = chunk_checksum(kind, out->data + end - size, size);

	out->size = start + CHUNK_MARKER_SIZE + 4;
	buffer_add_uint(out, size, 4);
	buffer_add_uint(out, checksum, 8);
	out->size = end;
}

enum chunk_state chunk_peek(struct input *in, size_t ahead, struct chunk *chunk)
{
	struct cursor bytes = input_peek(in, ahead + CHUNK_FRAME_SIZE);
	uint64_t checksum;
	uint32_t size;

	chunk->offset = in->offset + ahead;
	if (!cursor_skip(&bytes, ahead) || !cursor_left(&bytes))
		return CHUNK_NONE_LEFT;
	if (memcmp(bytes.at, CHUNK_MARKER, MIN(cursor_left(&bytes), CHUNK_MARKER_SIZE)) != 0)
		return CHUNK_CORRUPT;
	if (!cursor_skip(&bytes, CHUNK_MARKER_SIZE) || !cursor_u32(&bytes, &chunk->kind) ||
	    !cursor_u32(&bytes, &size) || !cursor_u64(&bytes, &checksum))
		return CHUNK_CUT;
	if (size > CHUNK_BODY_MAX)
		return CHUNK_CORRUPT;
	bytes = input_peek(in, ahead + CHUNK_FRAME_SIZE + size);
	if (!cursor_skip(&bytes, ahead + CHUNK_FRAME_SIZE) ||
	    !cursor_take(&bytes, size, &chunk->body))
		return CHUNK_CUT;
	if (chunk_checksum(chunk->kind, chunk->body.at, size) != checksum)
		return CHUNK_CORRUPT;
	return CHUNK_GOOD;
}

enum chunk_state chunk_read(struct input *in, struct chunk *chunk)
{
	enum chunk_state state = chunk_peek(in, 0, chunk);

	if (state == CHUNK_GOOD)
		input_consume(in, CHUNK_FRAME_SIZE + cursor_left(&chunk->body));
	return state;
}

bool chunk_resync(struct input *in)
{
	for (;;) {
		struct cursor bytes = input_peek(in, CHUNK_MARKER_SIZE + 1);
		size_t size = cursor_left(&bytes);

		if (size <= CHUNK_MARKER_SIZE) {
			input_consume(in, size);
			return false;
		}
		const uint8_t *marker =
			memmem(bytes.at + 1, size - 1, CHUNK_MARKER, CHUNK_MARKER_SIZE);

		input_consume(in, marker ? (size_t)(marker - bytes.at) : size - CHUNK_MARKER_SIZE);
		if (marker)
			return true;
	}
}
