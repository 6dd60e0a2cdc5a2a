/* Decides when a chunk ends, and where it goes: a file, the next of several, or a ring. */
#include "store/writer.h"

#include <errno.h>
#include <stdio.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/lock.h"
#include "base/units.h"
#include "event/wall_clock.h"
#include "store/file.h"
#include "store/ring.h"
#include "store/rotation.h"

/* A little under a second, since the watermark trails the clock. */
#define CHUNK_PERIOD_NS (900 * NS_PER_MS)
/* Under --keep SIZE, a part is at most this share of it, so that most of it is always in use. */
#define PARTS_IN_BUDGET 4

/* What a full disk has cost since the last chunk that was stored. */
struct outage {
	bool going_on;
	bool untold; /* the open chunk lacks its trace.lost */
	uint64_t lost;
};

struct ktr_writer {
	struct trace *trace;
	struct ktr_limits limits;
	char *path; /* NULL if the output is the caller's */
	uint8_t id[16];
	struct copy_limits copy;
	struct encoder *encoder;
	struct ktr_file file;
	struct chunk_ring *ring;
	int64_t watermark, chunk_began;
	struct span written; /* the last chunk */
	bool any_written;
	bool replaced; /* a snapshot has taken the name of the file that is open */
	struct ktr_progress progress;
	struct rotation *rotation;
	struct outage outage;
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

static int open_file(struct ktr_writer *writer, struct error *err)
{
	AUTO(free) char *part = writer->rotation ? rotation_open_path(writer->rotation) : NULL;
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

struct ktr_writer *ktr_writer_open(struct trace *trace, const char *path,
				   const struct ktr_limits *limits, struct error *err)
{
	AUTO(ktr_writer_destroy) struct ktr_writer *writer = ktr_writer_create(trace, NULL);

	writer->path = memory_copy_string(path);
	writer->limits = *limits;
	if (limits->keep_bytes &&
	    (!limits->rotate_bytes || limits->rotate_bytes > limits->keep_bytes / PARTS_IN_BUDGET))
		writer->limits.rotate_bytes = limits->keep_bytes / PARTS_IN_BUDGET;
	if (limits->ring_bytes || writer->limits.rotate_bytes)
		encoder_fit(writer->encoder, MAX(limits->ring_bytes, writer->limits.rotate_bytes));
	if (limits->ring_bytes)
		writer->ring = chunk_ring_create(limits->ring_bytes);
	if (ktr_limits_rotate(limits) && !(writer->rotation = rotation_create(path, limits, err)))
		return NULL;
	if (open_file(writer, err) < 0 ||
	    (writer->rotation && rotation_prune(writer->rotation, 0, err) < 0))
		return NULL;
	return TAKE(writer);
}

void ktr_writer_destroy(struct ktr_writer *writer)
{
	if (writer->path && writer->file.out)
		output_close(writer->file.out);
	if (writer->ring)
		chunk_ring_destroy(writer->ring);
	ktr_file_free(&writer->file);
	encoder_destroy(writer->encoder);
	if (writer->rotation)
		rotation_destroy(writer->rotation);
	free(writer->path);
	free(writer);
}

void ktr_writer_limit_copy(struct ktr_writer *writer, struct copy_limits copy)
{
	writer->copy = copy;
}

/* A file without the recording's first chunks starts where the last of those ended. */
static struct ktr_header header_from(const struct ktr_writer *writer, uint64_t sequence,
				     int64_t start)
{
	const struct trace_info *info = &writer->trace->info;
	struct ktr_header header = { .first_sequence = sequence, .start = MAX(start, info->start) };

	header.copy = writer->copy;
	memcpy(header.id, writer->id, sizeof(header.id));
	if (info->wall_start)
		header.wall_start = trace_wall_time(writer->trace, header.start);
	return header;
}

static int begin_file(struct ktr_writer *writer, struct error *err)
{
	if (writer->file.begun)
		return 0;
	if (writer->trace->info.first_chunk)
		trace_set_fact(writer->trace, FACT_WRAPPED, "earlier events had been dropped");
	if (writer->any_written)
		writer->file.header = header_from(writer, writer->written.sequence + 1,
						  writer->written.watermark);
	else
		writer->file.header = header_from(writer, 0, TIME_MIN);
	return ktr_file_begin(&writer->file, err);
}

/* Parts end on a fixed beat from the start. The last one up to `time`, or TIME_MIN for none. */
static int64_t last_beat(const struct ktr_writer *writer, int64_t time)
{
	int64_t start = writer->trace->info.start, period = writer->limits.rotate_ns;

	if (!period || start == TIME_MIN || time < start || time - start < period)
		return TIME_MIN;
	return time - (time - start) % period;
}

static int end_part(struct ktr_writer *writer, struct error *err)
{
	struct span held = index_span(&writer->file.index);

	if (ktr_file_end(&writer->file, err) < 0)
		return -1;
	rotation_advance(writer->rotation, writer->file.out->written, held.events - held.gaps);
	return 0;
}

/* It may be called again after a failure, and then goes on from where it was. */
static int add_to_parts(struct ktr_writer *writer, const struct encoded *chunk, struct error *err)
{
	struct ktr_file *file = &writer->file;
	uint64_t limit = writer->limits.rotate_bytes, bytes = file->out->written;
	bool full = limit && bytes + chunk->size > limit;
	bool due = last_beat(writer, writer->written.watermark) > file->header.start;

	if (!file->ended && file->index.chunks && (full || due) && end_part(writer, err) < 0)
		return -1;
	if (file->ended) {
		bytes = file->out->written;
		if (open_file(writer, err) < 0)
			return -1;
		writer->progress.bytes += bytes;
	}
	if (rotation_prune(writer->rotation, ktr_file_size_with(file, chunk->size), err) < 0 ||
	    ktr_file_reserve(file, chunk->size, err) < 0 || begin_file(writer, err) < 0)
		return -1;
	return ktr_file_add(file, chunk, err);
}

static bool is_full_disk(const struct error *err)
{
	return err->code == ENOSPC || err->code == EDQUOT;
}

/* Its own trace.lost, if it has one, carries what the outage had cost before it. */
static void drop_chunk(struct ktr_writer *writer, const struct span *span, const struct error *why)
{
	struct outage *outage = &writer->outage;

	if (!outage->going_on)
		trace_warn(writer->trace, "%s; events are dropped until there is room", why->text);
	*outage = (struct outage){ .going_on = true,
				   .untold = span->events != 0,
				   .lost = span->events - span->gaps + span->lost };
	writer->progress.unstored += span->events - span->gaps;
	encoder_retract(writer->encoder);
}

/* Returns 1 if the chunk is stored, 0 if a full disk has cost it, or -1. */
static int store_rotating(struct ktr_writer *writer, const struct encoded *chunk, struct error *err)
{
	while (add_to_parts(writer, chunk, err) < 0) {
		if (!is_full_disk(err))
			return -1;
		if (!rotation_give_way(writer->rotation,
				       writer->file.ended ? 0 : writer->file.out->written)) {
			drop_chunk(writer, &chunk->span, err);
			return 0;
		}
	}
	if (writer->outage.going_on && chunk->span.events) {
		trace_warn(writer->trace, "there is room again, after %s events were dropped",
			   count_text(writer->outage.lost).text);
		writer->outage = (struct outage){ 0 };
	}
	return 1;
}

/* Before anything else goes into the chunk after one that was dropped. */
static void tell_of_outage(struct ktr_writer *writer)
{
	if (LIKELY(!writer->outage.untold))
		return;
	AUTO(batch_destroy) struct batch *batch = batch_create(writer->trace);

	batch_add_lost(batch, writer->chunk_began, CPU_UNKNOWN, "disk",
		       writer->any_written ? writer->written.watermark : TIME_MIN,
		       writer->outage.lost);
	batch->first_result = batch->count;
	encoder_add(writer->encoder, batch, 0);
	writer->outage.untold = false;
}

static int store(struct ktr_writer *writer, const struct encoded *chunk, struct error *err)
{
	if (writer->rotation)
		return store_rotating(writer, chunk, err);
	if (!writer->ring)
		return begin_file(writer, err) < 0 || ktr_file_add(&writer->file, chunk, err) < 0
			       ? -1
			       : 1;
	if (chunk_ring_add(writer->ring, chunk))
		return 1;
	return error_set(err, "a chunk of %s does not fit in the ring (make --ring larger)",
			 size_text(chunk->size).text);
}

static int end_chunk(struct ktr_writer *writer, int64_t watermark, struct error *err)
{
	tell_of_outage(writer);
	struct encoded chunk = encoder_finish(writer->encoder, watermark);
	int stored = store(writer, &chunk, err);

	writer->chunk_began = watermark;
	if (stored <= 0)
		return stored;
	writer->progress.events += chunk.span.events - chunk.span.gaps;
	writer->written = chunk.span;
	writer->any_written = true;
	return 0;
}

/* So that a part can end there, and not just where a batch does. */
static int end_chunk_at_beat(struct ktr_writer *writer, int64_t time, struct error *err)
{
	int64_t beat = last_beat(writer, time);

	return beat > writer->chunk_began ? end_chunk(writer, beat, err) : 0;
}

/* Adds events from `*next` on, as far as the chunk's room or the next beat. */
static int add_some(struct ktr_writer *writer, const struct batch *batch, uint32_t *next,
		    struct error *err)
{
	struct batch head = *batch;

	if (end_chunk_at_beat(writer, batch->time[*next], err) < 0)
		return -1;
	while (head.first_result > *next + 1 &&
	       last_beat(writer, batch->time[head.first_result - 1]) > writer->chunk_began)
		head.first_result--;
	tell_of_outage(writer);
	*next = encoder_add(writer->encoder, &head, *next);
	return *next < head.first_result ? end_chunk(writer, batch->time[*next], err) : 0;
}

/* A part that finds no room for its header gets it with its first chunk. */
static int begin_early(struct ktr_writer *writer, struct error *err)
{
	if (writer->ring || writer->outage.going_on || writer->trace->info.start == TIME_MIN ||
	    begin_file(writer, err) == 0)
		return 0;
	return writer->rotation && is_full_disk(err) ? 0 : -1;
}

int ktr_writer_add(struct ktr_writer *writer, const struct batch *batch, struct error *err)
{
	if (begin_early(writer, err) < 0)
		return -1;
	for (uint32_t next = 0; next < batch->first_result;)
		if (add_some(writer, batch, &next, err) < 0)
			return -1;
	if (batch->first_result)
		writer->watermark = MAX(writer->watermark, batch->time[batch->first_result - 1]);
	if (batch->watermark != TIME_MAX)
		writer->watermark = MAX(writer->watermark, batch->watermark);
	if (end_chunk_at_beat(writer, writer->watermark, err) < 0)
		return -1;
	if (writer->chunk_began == TIME_MIN)
		writer->chunk_began = writer->watermark;
	if (!writer->trace->info.live ||
	    wrapping_sub(writer->watermark, writer->chunk_began) < CHUNK_PERIOD_NS)
		return 0;
	return end_chunk(writer, writer->watermark, err);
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
static void link_as_latest(struct ktr_writer *writer, struct output **out)
{
	const char *snapshot = (*out)->name;
	AUTO(free) char *link_path = memory_format("%s.latest", snapshot);
	struct stat status;

	if (lstat(writer->path, &status) < 0 || !S_ISREG(status.st_mode) ||
	    link(snapshot, link_path) < 0)
		return;
	/* The name stays this recording's. */
	file_lock((*out)->fd);
	if (rename(link_path, writer->path) < 0) {
		unlink(link_path);
		return;
	}
	output_close(writer->file.out);
	writer->file.out = TAKE(*out);
	writer->replaced = true;
}

int ktr_writer_snapshot(struct ktr_writer *writer, const char *path, struct error *err)
{
	AUTO(output_close) struct output *out = output_open(path, OUTPUT_WHOLE, err);

	if (!out || ktr_writer_flush(writer, err) < 0 || write_ring(writer, out, err) < 0 ||
	    output_finish(out, err) < 0)
		return -1;
	link_as_latest(writer, &out);
	return 0;
}

int ktr_writer_finish(struct ktr_writer *writer, struct error *err)
{
	if (ktr_writer_flush(writer, err) < 0)
		return -1;
	if (writer->trace->info.damaged)
		trace_set_fact(writer->trace, FACT_DAMAGED, "its source was cut short or damaged");
	/* A full disk has left the last part without a byte. */
	if (writer->outage.going_on && writer->any_written && !writer->file.begun)
		return unlink(writer->file.out->name) < 0
			       ? error_errno(err, "cannot remove %s", writer->file.out->name)
			       : 0;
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

	progress.held_events = progress.events;
	progress.bytes += writer->file.out->written;
	if (writer->rotation)
		progress.held_events -= rotation_removed_events(writer->rotation);
	if (writer->ring) {
		progress.held_events = chunk_ring_state(writer->ring)->events;
		progress.bytes =
			progress.bytes ? progress.bytes : chunk_ring_state(writer->ring)->bytes;
	}
	progress.events += encoder_pending(writer->encoder);
	progress.held_events += encoder_pending(writer->encoder);
	return progress;
}
