/* blktrace files as a source: checks that they belong together, and merges them by time. */
#include "base/units.h"
#include "import/blktrace/events.h"
#include "import/blktrace/file_names.h"
#include "import/blktrace/losses.h"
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
	struct blk_losses *losses;
	struct blk_stream *streams;
	size_t count;
	struct merge order;
	bool may_be_unsorted; /* the batch at hand */
	bool first_is_used;   /* its record has been taken, and the next has yet to be waited for */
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

static inline struct blk_stream *stream_at(const struct blktrace *reader, size_t place)
{
	return CONTAINER_OF(reader->order.heap.items[place], struct blk_stream, key);
}

static inline void set_key(struct blk_stream *stream)
{
	stream->key = (struct merge_key){ stream->time, (uint64_t)stream->record.cpu << 32 |
								stream->record.device };
}

static void add_gap(struct blktrace *reader, struct batch *batch, const struct blk_stream *stream)
{
	const struct gap *gap = &stream->gap;

	if (gap->kind == GAP_SEQUENCE)
		blk_losses_add_jump(reader->losses, batch, &stream->numbering, &stream->record,
				    (struct blk_jump){ gap->count, gap->since });
	else
		batch_add_lost(batch, MAX(stream->time, batch->trace->info.start),
			       gap->kind == GAP_AT_END ? CPU_UNKNOWN : stream->record.cpu, "file",
			       gap->since, gap->count);
}

static inline void take_record(struct blktrace *reader, struct batch *batch,
			       const struct blk_stream *stream)
{
	const struct blk_record *record = &stream->record;
	struct trace_info *info = &batch->trace->info;

	if (UNLIKELY(stream->gap.kind)) {
		add_gap(reader, batch, stream);
		reader->may_be_unsorted = true;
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
	blk_losses_follow(reader->losses, batch, record);
	blk_events_add(reader->events, batch, record);
	if (LIKELY(stream->time >= batch->watermark))
		batch->watermark = stream->time;
	else
		reader->may_be_unsorted = true;
}

/*
 * Takes the first stream's records for as long as it stays the first, which on a busy CPU is long,
 * but no more than `room`. Returns the room that is left, or 0 if it would have to wait.
 */
static unsigned take_run(struct blktrace *reader, struct batch *batch, unsigned room)
{
	struct blk_stream *stream = stream_at(reader, 0);
	int64_t rival = merge_second_time(&reader->order);
	bool has_record;

	do {
		if (LIKELY(!reader->first_is_used)) {
			take_record(reader, batch, stream);
			room--;
		}
		reader->first_is_used = UNLIKELY(stream->reorder) && !reader->first_is_used &&
					blk_stream_may_wait(stream);
		if (UNLIKELY(reader->first_is_used))
			return 0;
		has_record = blk_stream_next(stream);
	} while (LIKELY(has_record) && room && stream->time < rival);
	set_key(stream);
	merge_advance(&reader->order, has_record);
	return room;
}

static int blktrace_next(struct source *source, struct batch *batch, struct error *err)
{
	struct blktrace *reader = CONTAINER_OF(source, struct blktrace, source);

	for (unsigned room = BATCH_RECORDS; room && reader->order.heap.count;)
		room = take_run(reader, batch, room);
	/* Old kernels stamp a record before they reserve its place. */
	if (reader->may_be_unsorted)
		batch_sort(batch, 0);
	reader->may_be_unsorted = false;
	return reader->order.heap.count || batch->count || batch->watermark != TIME_MIN;
}

static void blktrace_close(struct source *source)
{
	struct blktrace *reader = CONTAINER_OF(source, struct blktrace, source);

	for (size_t i = 0; i < reader->count; i++)
		blk_stream_close(&reader->streams[i]);
	blk_events_destroy(reader->events);
	blk_losses_destroy(reader->losses);
	free(reader->streams);
	merge_free(&reader->order);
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

	for (size_t i = 0; i < reader->count; i++) {
		const struct blk_stream *stream = &reader->streams[i];
		const struct blk_record *record = &stream->record;

		if (!stream->has_events || stream->gap.kind == GAP_AT_END || blk_is_note(record))
			continue;
		uint64_t *other = map_at(&firsts, (uint64_t)record->device << 32 | record->cpu,
					 record->sequence);

		if (*other)
			return error_set(
				err,
				"%s and %s are not one recording: both hold CPU %u of device %u,%u",
				reader->streams[*other - 1].in->name, stream->in->name, record->cpu,
				device_major(record->device), device_minor(record->device));
		*other = i + 1;
		file_name_to_device(reader->source.trace, stream->in->name, record->device);
	}
	return 0;
}

static void set_start(struct blktrace *reader)
{
	struct trace_info *info = &reader->source.trace->info;

	for (size_t i = 0; i < reader->order.heap.count; i++) {
		int64_t time = stream_at(reader, i)->time;

		if (time != TIME_MIN && (info->start == TIME_MIN || time < info->start))
			info->start = time;
	}
	if (info->start == TIME_MIN && reader->order.heap.count)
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
		set_key(stream);
		stream->has_events = more;
		if (more)
			merge_add(&reader->order, &stream->key);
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
	reader->losses = blk_losses_create(trace);
	reader->streams = NEW_ARRAY(struct blk_stream, count);
	if (open_streams(reader, inputs, count, err) < 0) {
		blktrace_close(&reader->source);
		return NULL;
	}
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
