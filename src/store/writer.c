/* Decides when a chunk ends, and where it goes: a file, the next of several, or a ring. */
#include "store/writer.h"

#include <errno.h>
#include <glob.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/units.h"
#include "event/wall_clock.h"
#include "store/file.h"
#include "store/ring.h"

/* A little under a second, since the watermark trails the clock. */
#define CHUNK_PERIOD_NS (900 * NS_PER_MS)

struct ktr_writer {
	struct trace *trace;
	struct ktr_limits limits;
	char *path; /* NULL if the output is the caller's */
	uint8_t id[16];
	struct encoder *encoder;
	struct ktr_file file;
	struct chunk_ring *ring;
	int64_t watermark, chunk_began;
	struct span written; /* the last chunk */
	bool any_written;
	bool replaced; /* a snapshot has taken the name of the file that is open */
	struct ktr_progress progress;
	uint64_t part;
	VECTOR(uint64_t) part_events; /* of the kept files, in a circle */
};

struct ktr_writer *ktr_writer_create(struct trace *trace, struct output *out)
{
	struct ktr_writer *writer = NEW(struct ktr_writer);
	int64_t now = monotonic_ns();

	writer->trace = trace;
	writer->encoder = encoder_create(trace);
	writer->file = (struct ktr_file){ .trace = trace, .out = out };
	writer->watermark = writer->chunk_began = TIME_MIN;
	/* Early in a boot there may be no randomness yet, and the clock has to do. */
	if (getrandom(writer->id, sizeof(writer->id), GRND_NONBLOCK) != sizeof(writer->id))
		memcpy(writer->id, &now, sizeof(now));
	return writer;
}

static char *part_path(const struct ktr_writer *writer, uint64_t part)
{
	return memory_format("%s.%06" PRIu64, writer->path, part);
}

static int open_file(struct ktr_writer *writer, struct error *err)
{
	AUTO(free)
	char *part = writer->limits.rotate_bytes ? part_path(writer, ++writer->part) : NULL;
	struct output *out = output_open(part ? part : writer->path, OUTPUT_RECORDING, err);

	if (!out)
		return -1;
	if (writer->file.out)
		output_close(writer->file.out);
	ktr_file_free(&writer->file);
	writer->file = (struct ktr_file){ .trace = writer->trace, .out = out };
	if (out->terminal)
		return error_usage(err,
				   "a recording is not for a terminal (use -o FILE, or a pipe)");
	return 0;
}

/* An earlier recording's parts would be taken for this one's, or be removed in their turn. */
static int set_earlier_parts_aside(const char *path, struct error *err)
{
	AUTO_VALUE(buffer_free) struct buffer pattern = { 0 };
	int result = 0;
	glob_t found;

	for (; *path; path++)
		buffer_printf(&pattern, "%s%c", strchr("*?[\\", *path) ? "\\" : "", *path);
	buffer_printf(&pattern, ".[0-9][0-9][0-9][0-9][0-9]*[0-9]");
	if (glob(buffer_string(&pattern), 0, NULL, &found) != 0)
		return 0;
	for (size_t i = 0; i < found.gl_pathc && !result; i++)
		result = output_set_aside(found.gl_pathv[i], err);
	globfree(&found);
	return result;
}

struct ktr_writer *ktr_writer_open(struct trace *trace, const char *path,
				   const struct ktr_limits *limits, struct error *err)
{
	AUTO(ktr_writer_destroy) struct ktr_writer *writer = ktr_writer_create(trace, NULL);

	writer->path = memory_copy_string(path);
	writer->limits = *limits;
	if (limits->ring_bytes || limits->rotate_bytes)
		encoder_fit(writer->encoder, MAX(limits->ring_bytes, limits->rotate_bytes));
	if (limits->ring_bytes)
		writer->ring = chunk_ring_create(limits->ring_bytes);
	if (limits->rotate_bytes && set_earlier_parts_aside(path, err) < 0)
		return NULL;
	return open_file(writer, err) < 0 ? NULL : TAKE(writer);
}

void ktr_writer_destroy(struct ktr_writer *writer)
{
	if (writer->path && writer->file.out)
		output_close(writer->file.out);
	if (writer->ring)
		chunk_ring_destroy(writer->ring);
	ktr_file_free(&writer->file);
	encoder_destroy(writer->encoder);
	VECTOR_FREE(writer->part_events);
	free(writer->path);
	free(writer);
}

/* A file without the recording's first chunks starts where the last of those ended. */
static struct ktr_header header_from(const struct ktr_writer *writer, uint64_t sequence,
				     int64_t start)
{
	const struct trace_info *info = &writer->trace->info;
	struct ktr_header header = { .first_sequence = sequence, .start = MAX(start, info->start) };

	memcpy(header.id, writer->id, sizeof(header.id));
	if (info->wall_start)
		header.wall_start = trace_wall_time(writer->trace, header.start);
	return header;
}

static int begin_file(struct ktr_writer *writer, struct error *err)
{
	if (!writer->file.begun)
		writer->file.header = writer->any_written
					      ? header_from(writer, writer->written.sequence + 1,
							    writer->written.watermark)
					      : header_from(writer, 0, TIME_MIN);
	return ktr_file_begin(&writer->file, err);
}

static int rotate(struct ktr_writer *writer, struct error *err)
{
	struct span held = index_span(&writer->file.index);
	uint64_t keep = writer->limits.keep_files;

	if (ktr_file_end(&writer->file, err) < 0)
		return -1;
	writer->progress.bytes += writer->file.out->written;
	if (keep)
		*VECTOR_AT(writer->part_events, writer->part % keep) = held.events - held.gaps;
	if (open_file(writer, err) < 0)
		return -1;
	if (keep && writer->part > keep) {
		AUTO(free) char *oldest = part_path(writer, writer->part - keep);

		if (unlink(oldest) < 0 && errno != ENOENT)
			return error_errno(err, "cannot remove %s", oldest);
		writer->progress.held_events -=
			*VECTOR_AT(writer->part_events, writer->part % keep);
	}
	return 0;
}

static int end_chunk(struct ktr_writer *writer, int64_t watermark, struct error *err)
{
	struct encoded chunk = encoder_finish(writer->encoder, watermark);
	uint64_t limit = writer->limits.rotate_bytes;

	writer->chunk_began = watermark;
	writer->progress.events += chunk.span.events - chunk.span.gaps;
	writer->progress.held_events += chunk.span.events - chunk.span.gaps;
	if (writer->ring && !chunk_ring_add(writer->ring, &chunk))
		return error_set(err, "a chunk of %s does not fit in the ring (make --ring larger)",
				 size_text(chunk.size).text);
	if (limit && writer->file.index.chunks && writer->file.out->written + chunk.size > limit &&
	    rotate(writer, err) < 0)
		return -1;
	if (!writer->ring &&
	    (begin_file(writer, err) < 0 || ktr_file_add(&writer->file, &chunk, err) < 0))
		return -1;
	writer->written = chunk.span;
	writer->any_written = true;
	return 0;
}

int ktr_writer_add(struct ktr_writer *writer, const struct batch *batch, struct error *err)
{
	if (!writer->ring && writer->trace->info.start != TIME_MIN && begin_file(writer, err) < 0)
		return -1;
	for (uint32_t next = 0;
	     (next = encoder_add(writer->encoder, batch, next)) < batch->first_result;)
		if (end_chunk(writer, batch->time[next], err) < 0)
			return -1;
	if (batch->first_result)
		writer->watermark = MAX(writer->watermark, batch->time[batch->first_result - 1]);
	if (batch->watermark != TIME_MAX)
		writer->watermark = MAX(writer->watermark, batch->watermark);
	if (writer->chunk_began == TIME_MIN)
		writer->chunk_began = writer->watermark;
	if (writer->trace->info.live &&
	    wrapping_sub(writer->watermark, writer->chunk_began) >= CHUNK_PERIOD_NS)
		return end_chunk(writer, writer->watermark, err);
	return 0;
}

int ktr_writer_flush(struct ktr_writer *writer, struct error *err)
{
	bool moved =
		writer->watermark > (writer->any_written ? writer->written.watermark : TIME_MIN);

	return encoder_pending(writer->encoder) || moved ? end_chunk(writer, writer->watermark, err)
							 : 0;
}

static int write_ring(struct ktr_writer *writer, struct output *out, struct error *err)
{
	const struct ring_state *state = chunk_ring_state(writer->ring);
	AUTO_VALUE(ktr_file_free)
	struct ktr_file file = { writer->trace, out,
				 header_from(writer, state->first_sequence, state->dropped_until) };
	struct encoded chunk;

	for (size_t position = 0; chunk_ring_next(writer->ring, &position, &chunk);)
		if (ktr_file_add(&file, &chunk, err) < 0)
			return -1;
	return ktr_file_end(&file, err);
}

/* A file system without links has the snapshot under its own name alone. */
static void link_as_latest(struct ktr_writer *writer, const char *snapshot)
{
	AUTO(free) char *link_path = memory_format("%s.latest", snapshot);
	struct stat status;

	if (lstat(writer->path, &status) < 0 || !S_ISREG(status.st_mode) ||
	    link(snapshot, link_path) < 0)
		return;
	if (rename(link_path, writer->path) < 0)
		unlink(link_path);
	else
		writer->replaced = true;
}

int ktr_writer_snapshot(struct ktr_writer *writer, const char *path, struct error *err)
{
	AUTO(output_close) struct output *out = output_open(path, OUTPUT_WHOLE, err);

	if (!out || ktr_writer_flush(writer, err) < 0 || write_ring(writer, out, err) < 0 ||
	    output_finish(out, err) < 0)
		return -1;
	link_as_latest(writer, path);
	return 0;
}

int ktr_writer_finish(struct ktr_writer *writer, struct error *err)
{
	if (ktr_writer_flush(writer, err) < 0)
		return -1;
	if (writer->replaced) {
		unlink(writer->path);
		if (open_file(writer, err) < 0)
			return -1;
	}
	if (writer->ring)
		return write_ring(writer, writer->file.out, err);
	return begin_file(writer, err) < 0 ? -1 : ktr_file_end(&writer->file, err);
}

struct ktr_progress ktr_writer_progress(const struct ktr_writer *writer)
{
	struct ktr_progress progress = writer->progress;

	progress.bytes += writer->file.out->written;
	if (writer->ring) {
		progress.held_events = chunk_ring_state(writer->ring)->events;
		progress.bytes =
			progress.bytes ? progress.bytes : chunk_ring_state(writer->ring)->bytes;
	}
	progress.events += encoder_pending(writer->encoder);
	progress.held_events += encoder_pending(writer->encoder);
	return progress;
}
