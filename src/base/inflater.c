/* Streams gzip through zlib and zstd through libzstd. Both may hold several members in a row. */
#include "base/inflater.h"

#include <zlib.h>
#include <zstd.h>

#include "base/memory.h"

#define MAGIC_SIZE 4

struct inflater {
	struct input_reader reader;
	struct input *packed;
	bool in_member, failed;
	ZSTD_DStream *zstd; /* NULL for gzip */
	z_stream gzip;
};

/* These return what is wrong, or NULL. */
static const char *step_zstd(struct inflater *inflater, ZSTD_inBuffer *in, ZSTD_outBuffer *out)
{
	size_t result = ZSTD_decompressStream(inflater->zstd, out, in);

	if (in->pos || out->pos)
		inflater->in_member = result != 0;
	return ZSTD_isError(result) ? ZSTD_getErrorName(result) : NULL;
}

static const char *step_gzip(struct inflater *inflater, ZSTD_inBuffer *in, ZSTD_outBuffer *out)
{
	z_stream *stream = &inflater->gzip;

	stream->next_in = (Bytef *)in->src;
	stream->avail_in = (uInt)in->size;
	stream->next_out = out->dst;
	stream->avail_out = (uInt)out->size;
	int result = inflate(stream, Z_NO_FLUSH);

	in->pos = in->size - stream->avail_in;
	out->pos = out->size - stream->avail_out;
	if (result == Z_BUF_ERROR)
		return NULL;
	inflater->in_member = result != Z_STREAM_END;
	if (result == Z_STREAM_END)
		result = inflateReset(stream);
	if (result == Z_OK)
		return NULL;
	return stream->msg ? stream->msg : zError(result);
}

static size_t inflater_read(struct input_reader *reader, char *to, size_t size,
			    struct error *failure)
{
	struct inflater *inflater = CONTAINER_OF(reader, struct inflater, reader);
	ZSTD_outBuffer out = { .size = size };

	out.dst = to;
	while (!inflater->failed && !out.pos) {
		struct cursor next = input_peek(inflater->packed, 1);
		ZSTD_inBuffer in = { next.at, cursor_left(&next) };
		const char *problem = (inflater->zstd ? step_zstd : step_gzip)(inflater, &in, &out);

		input_consume(inflater->packed, in.pos);
		if (!problem && !out.pos && !in.size) {
			if (!inflater->in_member)
				break;
			problem = "it is cut short";
		}
		if (problem) {
			inflater->failed = true;
			error_set(failure, "the %s compression is damaged: %s",
				  inflater->zstd ? "zstd" : "gzip", problem);
		}
	}
	return out.pos;
}

static void inflater_close(struct input_reader *reader)
{
	struct inflater *inflater = CONTAINER_OF(reader, struct inflater, reader);

	if (inflater->zstd)
		ZSTD_freeDStream(inflater->zstd);
	else
		inflateEnd(&inflater->gzip);
	input_close(inflater->packed);
	free(inflater);
}

struct input_reader *inflater_open(struct input *packed)
{
	struct cursor head = input_peek(packed, MAGIC_SIZE);

	if (cursor_left(&head) < MAGIC_SIZE)
		return NULL;
	bool gzip = !memcmp(head.at, "\x1f\x8b\x08", 3);

	if (!gzip && memcmp(head.at, "\x28\xb5\x2f\xfd", 4) != 0)
		return NULL;
	struct inflater *inflater = NEW(struct inflater);

	inflater->reader = (struct input_reader){ inflater_read, inflater_close };
	inflater->packed = packed;
	if (gzip) {
		inflater->failed = inflateInit2(&inflater->gzip, 16 + MAX_WBITS) != Z_OK;
	} else {
		inflater->zstd = ZSTD_createDStream();
		inflater->failed = !inflater->zstd;
	}
	return &inflater->reader;
}
