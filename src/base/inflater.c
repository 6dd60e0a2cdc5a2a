/* Streams gzip through zlib and zstd through libzstd. Both may hold several members in a row. */
#include "base/inflater.h"

#include <unistd.h>
#include <zlib.h>
#include <zstd.h>

#include "base/buffer.h"
#include "base/memory.h"

#define PACKED_STEP (64 << 10)

struct inflater {
	int fd;
	struct buffer packed;
	size_t packed_at;
	bool in_member, failed;
	ZSTD_DStream *zstd; /* NULL for gzip */
	z_stream gzip;
};

struct inflater *inflater_open(int fd, struct cursor head)
{
	if (cursor_left(&head) < INFLATER_MAGIC_SIZE)
		return NULL;
	bool gzip = !memcmp(head.at, "\x1f\x8b\x08", 3);

	if (!gzip && memcmp(head.at, "\x28\xb5\x2f\xfd", 4) != 0)
		return NULL;
	struct inflater *inflater = NEW(struct inflater);

	inflater->fd = fd;
	buffer_add(&inflater->packed, head.at, cursor_left(&head));
	if (gzip) {
		inflater->failed = inflateInit2(&inflater->gzip, 16 + MAX_WBITS) != Z_OK;
	} else {
		inflater->zstd = ZSTD_createDStream();
		inflater->failed = !inflater->zstd;
	}
	return inflater;
}

static const char *step_zstd(struct inflater *inflater, ZSTD_outBuffer *out)
{
	ZSTD_inBuffer in = { inflater->packed.data, inflater->packed.size, inflater->packed_at };
	size_t result = ZSTD_decompressStream(inflater->zstd, out, &in);

	if (in.pos > inflater->packed_at || out->pos)
		inflater->in_member = result != 0;
	inflater->packed_at = in.pos;
	return ZSTD_isError(result) ? ZSTD_getErrorName(result) : NULL;
}

static const char *step_gzip(struct inflater *inflater, ZSTD_outBuffer *out)
{
	z_stream *stream = &inflater->gzip;

	stream->next_in = (Bytef *)inflater->packed.data + inflater->packed_at;
	stream->avail_in = (uInt)(inflater->packed.size - inflater->packed_at);
	stream->next_out = out->dst;
	stream->avail_out = (uInt)out->size;
	int result = inflate(stream, Z_NO_FLUSH);

	inflater->packed_at = inflater->packed.size - stream->avail_in;
	out->pos = out->size - stream->avail_out;
	if (result == Z_BUF_ERROR)
		return NULL;
	inflater->in_member = result != Z_STREAM_END;
	if (result == Z_STREAM_END)
		result = inflateReset(stream);
	return result == Z_OK ? NULL : stream->msg ? stream->msg : zError(result);
}

static bool refill(struct inflater *inflater)
{
	inflater->packed.size = inflater->packed_at = 0;
	ssize_t got =
		read(inflater->fd, buffer_reserve(&inflater->packed, PACKED_STEP), PACKED_STEP);

	inflater->packed.size = got > 0 ? (size_t)got : 0;
	return got > 0;
}

size_t inflater_read(struct inflater *inflater, char *to, size_t size, struct error *failure)
{
	ZSTD_outBuffer out = { .size = size };

	out.dst = to;
	while (!inflater->failed && !out.pos) {
		const char *problem = (inflater->zstd ? step_zstd : step_gzip)(inflater, &out);

		if (!problem && !out.pos && inflater->packed_at == inflater->packed.size &&
		    !refill(inflater)) {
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

void inflater_close(struct inflater *inflater)
{
	if (inflater->zstd)
		ZSTD_freeDStream(inflater->zstd);
	else
		inflateEnd(&inflater->gzip);
	buffer_free(&inflater->packed);
	free(inflater);
}
