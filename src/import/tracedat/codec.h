/* The compression inside a trace.dat: blocks of zlib or zstd, each with both of its sizes. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

struct dat_codec *dat_codec_create(const char *name, struct error *err);
void dat_codec_destroy(struct dat_codec *codec);
/* Replaces the content of `out`. Returns false unless the block gives just `size` bytes. */
bool dat_codec_unpack(struct dat_codec *codec, struct cursor block, size_t size,
		      struct buffer *out);
