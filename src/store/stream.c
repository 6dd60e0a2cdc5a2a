/* Packs streams: a varint of the size that they unpack to, or 0 if stored, then sized bytes. */
#include "store/stream.h"

#define COMPRESSION_LEVEL 1
#define WORTH_COMPRESSING 24

void packer_free(struct packer *packer)
{
	ZSTD_freeCCtx(packer->compressor);
	ZSTD_freeDCtx(packer->decompressor);
	buffer_free(&packer->scratch);
}

static void write_stored(struct buffer *out, struct buffer *content)
{
	buffer_add_varint(out, 0);
	buffer_add_sized(out, content->data, content->size);
	content->size = 0;
}

void stream_write(struct packer *packer, struct buffer *out, struct buffer *content)
{
	size_t size = content->size;

	if (!packer->compressor)
		packer->compressor = ZSTD_createCCtx();
	if (size >= WORTH_COMPRESSING && packer->compressor) {
		size_t room = ZSTD_compressBound(size);

		size = ZSTD_compressCCtx(packer->compressor, buffer_reserve(&packer->scratch, room),
					 room, content->data, size, COMPRESSION_LEVEL);
	}
	if (ZSTD_isError(size) || size >= content->size) {
		write_stored(out, content);
		return;
	}
	buffer_add_varint(out, content->size);
	buffer_add_sized(out, packer->scratch.data, size);
	content->size = 0;
}

bool stream_read(struct packer *packer, struct cursor *in, struct buffer *room,
		 struct cursor *content)
{
	uint64_t size;

	if (!cursor_varint(in, &size) || !cursor_sized(in, content) || size > STREAM_BYTES_MAX)
		return false;
	if (!size)
		return true;
	if (!packer->decompressor)
		packer->decompressor = ZSTD_createDCtx();
	room->size = 0;
	if (!packer->decompressor ||
	    ZSTD_decompressDCtx(packer->decompressor, buffer_reserve(room, size), size, content->at,
				cursor_left(content)) != size)
		return false;
	*content = cursor_over(room->data, size);
	return true;
}

bool stream_skip(struct cursor *in)
{
	struct cursor packed;
	uint64_t size;

	return cursor_varint(in, &size) && cursor_sized(in, &packed);
}
