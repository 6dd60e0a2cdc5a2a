/* Unpacks one block at a time. */
#include "import/tracedat/codec.h"

#include <zlib.h>
#include <zstd.h>

#include "base/memory.h"

struct dat_codec {
	ZSTD_DCtx *zstd; /* NULL for zlib */
};

struct dat_codec *dat_codec_create(const char *name, struct error *err)
{
	AUTO(free) struct dat_codec *codec = NEW(struct dat_codec);

	if (!strcmp(name, "zstd"))
		codec->zstd = ZSTD_createDCtx();
	if (codec->zstd || !strcmp(name, "zlib"))
		return TAKE(codec);
	error_set(err, "cannot unpack its compression '%.32s'; ktrail knows zlib and zstd", name);
	return NULL;
}

void dat_codec_destroy(struct dat_codec *codec)
{
	ZSTD_freeDCtx(codec->zstd);
	free(codec);
}

bool dat_codec_unpack(struct dat_codec *codec, struct cursor block, size_t size, struct buffer *out)
{
	uLongf got = size;

	out->size = 0;
	void *to = buffer_reserve(out, size);

	if (codec->zstd)
		got = ZSTD_decompressDCtx(codec->zstd, to, size, block.at, cursor_left(&block));
	else if (uncompress(to, &got, block.at, cursor_left(&block)) != Z_OK)
		return false;
	out->size = got == size ? size : 0;
	return got == size;
}
