/* Packs streams: a varint of the size that they unpack to, or 0 if stored, then sized bytes. */
#include "store/stream.h"

#define COMPRESSION_LEVEL 1
#define WORTH_COMPRESSING 24

void packer_free(struct packer *packer)
{
	ZSTD_freeCCtx(packer->compressor);
	ZSTD_freeCCtx(packer->noise_compressor);
	ZSTD_freeDCtx(packer->decompressor);
	buffer_free(&packer->scratch);
}

static void write_stored(struct buffer *out, struct buffer *content)
{
	buffer_add_varint(out, 0);
	buffer_add_sized(out, content->data, content->size);
	content->size = 0;
}

static void write_with(ZSTD_CCtx *compressor, struct packer *packer, struct buffer *out,
		       struct buffer *content)
{
	size_t size = content->size;

	if (size >= WORTH_COMPRESSING && compressor) {
		size_t room = ZSTD_compressBound(size);

		size = ZSTD_compress2(compressor, buffer_reserve(&packer->scratch, room), room,
				      content->data, size);
	}
	if (ZSTD_isError(size) || size >= content->size) {
		write_stored(out, content);
		return;
	}
	buffer_add_varint(out, content->size);
	buffer_add_sized(out, packer->scratch.data, size);
	content->size = 0;
}

static ZSTD_CCtx *create_compressor(bool for_noise)
{
	ZSTD_CCtx *compressor = ZSTD_createCCtx();

	if (compressor)
		ZSTD_CCtx_setParameter(compressor, ZSTD_c_compressionLevel, COMPRESSION_LEVEL);
	if (compressor && for_noise) {
		ZSTD_CCtx_setParameter(compressor, ZSTD_c_minMatch, 7);
		ZSTD_CCtx_setParameter(compressor, ZSTD_c_hashLog, 6);
	}
	return compressor;
}

void stream_write(struct packer *packer, struct buffer *out, struct buffer *content)
{
	if (!packer->compressor)
		packer->compressor = create_compressor(false);
	write_with(packer->compressor, packer, out, content);
}

void stream_write_noisy(struct packer *packer, struct buffer *out, struct buffer *content)
{
	if (!packer->noise_compressor)
		packer->noise_compressor = create_compressor(true);
	write_with(packer->noise_compressor, packer, out, content);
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
