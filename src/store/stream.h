/* A stream is a run of bytes inside a chunk, compressed by itself so that it can be skipped. */
#pragma once

#include <zstd.h>

#include "base/buffer.h"

#define STREAM_BYTES_MAX (16 << 20)

/* A zeroed one is ready. */
struct packer {
	ZSTD_CCtx *compressor;
	ZSTD_DCtx *decompressor;
	struct buffer scratch;
};

void packer_free(struct packer *packer);

/* Appends `content` to `out`, and empties it. */
void stream_write(struct packer *packer, struct buffer *out, struct buffer *content);
/* Takes the next stream. `content` may point into `room`, which it replaces. */
bool stream_read(struct packer *packer, struct cursor *in, struct buffer *room,
		 struct cursor *content);
bool stream_skip(struct cursor *in);
