/* blktrace files as a source: checks that they belong together, and merges them by time. */
#include "base/units.h"
#include "import/blktrace/events.h"
#include "import/blktrace/file_names.h"
#include "import/blktrace/stream.h"
#include "import/importer.h"

/* One run of blktrace starts all its devices within this time. */
#define START_SPREAD_NS (5 * NS_PER_S)
/* How far into a file that begins with damage two records in a row are looked for. */
#define SEARCH_BYTES 4096
/* Block events have many columns, so only a small batch stays in the cache. */
#define BATCH_RECORDS 1024

struct blktrace {
	struct source source;
	struct blk_events *events;
	struct blk_stream *streams;
	size_t count;
	struct blk_stream **heap; /* of those with a record, the earliest first */
	size_t heap_size;
	bool first_is_used; /* its record has been taken, and the next has yet to be waited for */
	/* From the first timestamp note. */
	const struct input *stamped_by;
	int64_t stamp_time, stamp_wall;
};

static bool starts_with_record(struct input *in)
{
	struct blk_record record;
	struct cursor head = input_peek(in, sizeof(uint32_t));

	return cursor_left(&head) >= sizeof(uint32_t) && blk_parse(head, &record) != BLK_NO_RECORD;
}

static bool blktrace_recognises(struct input *in)
{
	struct file_name name;

	if (starts_with_record(in))
		return true;
	if (!file_name_parse(in->name, &name))
		return false;
	struct cursor head = input_peek(in, SEARCH_BYTES);
	struct blk_record record;

	for (size_t i = 0; i < SEARCH_BYTES && cursor_skip(&head, 1); i++) {
		struct cursor next = head;

		if (blk_parse(head, &record) == BLK_PARSED && cursor_skip(&next, record.size) &&
		    blk_parse(next, &record) == BLK_PARSED)
			return true;
	}
	return false;
}

static inline bool is_earlier(const struct blk_stream *a, const struct blk_stream *b)
{
	if (LIKELY(a->time != b->time))
		return a->time < b->time;
	return a->record.cpu != b->record.cpu ? a->record.cpu < b->record.cpu
					      : a->record.device < b->record.device;
}

static inline void sift_down(struct blktrace *reader, size_t at)
{
	struct blk_stream **heap = reader->heap, *sinking = heap[at];

	for (size_t child; (child = 2 * at + 1) < reader->heap_size; at = child) {
		child += child + 1 < reader->heap_size && is_earlier(heap[child + 1], heap[child]);
		if (!is_earlier(heap[child], sinking))
			break;
		heap[at] = heap[child];
	}
	heap[at] = sinking;
}

static void add_gap(struct batch *batch, const struct blk_stream *stream)
{
	const struct gap *gap = &stream->gap;
	bool at_end = gap->kind == GAP_AT_END;

	batch_add_lost(batch, MAX(stream->time, batch->trace->info.start),
		       at_end ? CPU_UNKNOWN : stream->record.cpu,
		       gap->kind == GAP_SEQUENCE ? "blktrace" : "file", gap->since, gap->count);
}

static inline void take_record(struct blktrace *reader, struct batch *batch,
			       const struct blk_stream *stream)
{
	const struct blk_record *record = &stream->record;
	struct trace_info *info = &batch->trace->info;

	if (UNLIKELY(stream->gap.kind)) {
		add_gap(batch, stream);
		if (stream->gap.kind == GAP_AT_END)
			return;
	}
	if (UNLIKELY(blk_is_note(record)) && blk_code(record) != BLK_NOTE_MESSAGE) {
		if (blk_code(record) == BLK_NOTE_PROCESS)
			blk_events_name_task(reader->events, record);
		return;
	}
	if (UNLIKELY(record->cpu >= info->cpus))
		info->cpus = record->cpu + 1;
	blk_events_add(reader->events, batch, record);
	batch->watermark = MAX(batch->watermark, stream->time);
}

static bool is_sorted(const struct batch *batch)
{
	bool sorted = true;

	for (uint32_t i = 1; i < batch->count; i++)
		sorted &= batch->time[i - 1] <= batch->time[i];
	return sorted;
}

/* The earliest record of any stream but the first. */
static int64_t rival_time(const struct blktrace *reader)
{
	int64_t time = TIME_MAX;

	for (size_t child = 1; child <= 2 && child < reader->heap_size; child++)
		time = MIN(time, reader->heap[child]->time);
	return time;
}

/*
 * Takes the first stream's records for as long as it stays the first, which on a busy CPU is long,
 * but no more than `room`. Returns the room that is left, or 0 if it would have to wait.
 */
static unsigned take_run(struct blktrace *reader, struct batch *batch, unsigned room)
{
	struct blk_stream *stream = reader->heap[0];
	int64_t rival = rival_time(reader);

	do {
		if (LIKELY(!reader->first_is_used)) {
			take_record(reader, batch, stream);
			room--;
		}
		reader->first_is_used = UNLIKELY(stream->reorder) && !reader->first_is_used &&
					blk_stream_may_wait(stream);
		if (UNLIKELY(reader->first_is_used))
			return 0;
		if (UNLIKELY(!blk_stream_next(stream))) {
			reader->heap[0] = reader->heap[--reader->heap_size];
			break;
		}
	} while (room && stream->time < rival);
	sift_down(reader, 0);
	return room;
}

static int blktrace_next(struct source *source, struct batch *batch, struct error *err)
{
	struct blktrace *reader = CONTAINER_OF(source, struct blktrace, source);

	for (unsigned room = BATCH_RECORDS; room && reader->heap_size;)
		room = take_run(reader, batch, room);
	/* Old kernels stamp a record before they reserve its place. */
	if (!is_sorted(batch))
		batch_sort(batch, 0);
	return reader->heap_size || batch->count || batch->watermark != TIME_MIN;
}

static void blktrace_close(struct source *source)
{
	struct blktrace *reader = CONTAINER_OF(source, struct blktrace, source);

	for (size_t i = 0; i < reader->count; i++)
		blk_stream_close(&reader->streams[i]);
	blk_events_destroy(reader->events);
	free(reader->streams);
	free(reader->heap);
	free(reader);
}

static int take_timestamp(struct blktrace *reader, const struct blk_stream *stream,
			  struct error *err)
{
	struct cursor payload = stream->record.payload;
	uint32_t seconds, ns;

	if ((stream->record.action & BLK_HAS_CGROUP && !cursor_skip(&payload, sizeof(uint64_t))) ||
	    !cursor_u32(&payload, &seconds) || !cursor_u32(&payload, &ns))
		return 0;
	int64_t wall = seconds * NS_PER_S + ns, apart = llabs(wall - reader->stamp_wall);

	if (!reader->stamped_by) {
		reader->stamped_by = stream->in;
		reader->stamp_time = (int64_t)stream->record.time;
		reader->stamp_wall = wall;
	} else if (apart > START_SPREAD_NS && reader->stamped_by != stream->in) {
		return error_set(err, "%s and %s are not one recording: they began %s apart",
				 reader->stamped_by->name, stream->in->name,
				 duration_text(apart).text);
	}
	return 0;
}

/* Takes the notes that a file begins with. Returns 1 if something else follows, or 0, or -1. */
static int read_to_first_event(struct blktrace *reader, struct blk_stream *stream,
			       struct error *err)
{
	const struct blk_record *record = &stream->record;

	while (blk_stream_next(stream)) {
		if (stream->gap.kind || !blk_is_note(record) ||
		    blk_code(record) == BLK_NOTE_MESSAGE)
			return 1;
		if (blk_code(record) == BLK_NOTE_PROCESS)
			blk_events_name_task(reader->events, record);
		else if (blk_code(record) == BLK_NOTE_TIMESTAMP &&
			 take_timestamp(reader, stream, err) < 0)
			return -1;
	}
	return 0;
}

/* Within one recording, no two events have the same device, CPU and number. */
static int check_first_events(const struct blktrace *reader, struct error *err)
{
	AUTO_VALUE(map_free) struct map firsts = { 0 };

	for (size_t i = 0; i < reader->heap_size; i++) {
		const struct blk_stream *stream = reader->heap[i];
		const struct blk_record *record = &stream->record;

		if (stream->gap.kind == GAP_AT_END || blk_is_note(record))
			continue;
		uint64_t *other = map_at(&firsts, (uint64_t)record->device << 32 | record->cpu,
					 record->sequence);

		if (*other)
			return error_set(
				err,
				"%s and %s are not one recording: both hold CPU %u of device %u,%u",
				reader->heap[*other - 1]->in->name, stream->in->name, record->cpu,
				device_major(record->device), device_minor(record->device));
		*other = i + 1;
		file_name_to_device(reader->source.trace, stream->in->name, record->device);
	}
	return 0;
}

static void set_start(struct blktrace *reader)
{
	struct trace_info *info = &reader->source.trace->info;

	for (size_t i = 0; i < reader->heap_size; i++) {
		int64_t time = reader->heap[i]->time;

		if (time != TIME_MIN && (info->start == TIME_MIN || time < info->start))
			info->start = time;
	}
	if (info->start == TIME_MIN && reader->heap_size)
		info->start = 0;
	/* In a dump of blkparse the events count from 0, and the note is on the raw clock. */
	if (reader->stamped_by)
		info->wall_start =
			saturating_add(reader->stamp_wall,
				       MAX(info->start, reader->stamp_time) - reader->stamp_time);
}

static int open_streams(struct blktrace *reader, struct input *const *inputs, size_t count,
			struct error *err)
{
	for (size_t i = 0; i < count; i++) {
		struct blk_stream *stream = &reader->streams[reader->count++];
		struct cursor head = input_peek(inputs[i], 1);
		bool is_ours = !cursor_left(&head) || starts_with_record(inputs[i]);

		blk_stream_open(stream, reader->source.trace, inputs[i], count);
		if (!is_ours && !stream->named)
			return error_set(err, "%s is not a blktrace file, as the other inputs are",
					 inputs[i]->name);
		int more = read_to_first_event(reader, stream, err);

		if (more < 0)
			return -1;
		if (more)
			reader->heap[reader->heap_size++] = stream;
	}
	return check_first_events(reader, err);
}

static struct source *blktrace_open(struct trace *trace, struct input *const *inputs, size_t count,
				    const struct import_options *options, struct error *err)
{
	static const struct source_ops ops = { .next = blktrace_next, .close = blktrace_close };
	struct blktrace *reader = NEW(struct blktrace);

	reader->source = (struct source){ .ops = &ops, .trace = trace };
	reader->events = blk_events_create(trace);
	reader->streams = NEW_ARRAY(struct blk_stream, count);
	reader->heap = NEW_ARRAY(struct blk_stream *, count);
	if (open_streams(reader, inputs, count, err) < 0) {
		blktrace_close(&reader->source);
		return NULL;
	}
	for (size_t i = reader->heap_size / 2; i-- > 0;)
		sift_down(reader, i);
	file_names_check(trace, inputs, count);
	trace->info.clock = "monotonic";
	set_start(reader);
	return &reader->source;
}

static const struct importer blktrace_importer = {
	.name = "blktrace",
	.recognises = blktrace_recognises,
	.open = blktrace_open,
};
REGISTER(importers, blktrace_importer);
