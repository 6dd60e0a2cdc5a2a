/* ktrail io latency: btt's phases for each device and layer, with percentiles and a histogram. */
#include <inttypes.h>

#include "answers/io/disks.h"
#include "base/units.h"
#include "cli/io_notes.h"
#include "cli/messages.h"
#include "render/table.h"
#include "stages/block/follow.h"

#define OCTAVES 64
#define BAR_WIDTH 24

static const struct column phase_columns[] = {
	{ "device", FIELD_DEVICE, COLUMN_DATA_ONLY },
	{ "stage", FIELD_STRING },
	{ "count", FIELD_UINT, COLUMN_COUNT },
	{ "min", FIELD_DURATION },
	{ "mean", FIELD_DURATION },
	{ "p50", FIELD_DURATION },
	{ "p90", FIELD_DURATION },
	{ "p99", FIELD_DURATION },
	{ "max", FIELD_DURATION },
	{ "histogram", FIELD_TEXT, COLUMN_JSON },
	{ "meaning", FIELD_STRING, COLUMN_TEXT_ONLY, "" },
};

static const struct column bar_columns[] = {
	{ "from", FIELD_DURATION },          { "below", FIELD_DURATION },
	{ "q2c", FIELD_UINT, COLUMN_COUNT }, { "q2c_bar", FIELD_STRING, 0, "" },
	{ "d2c", FIELD_UINT, COLUMN_COUNT }, { "d2c_bar", FIELD_STRING, 0, "" },
};

static const char *const meanings[LATENCY_PHASES] = {
	[PHASE_Q2Q] = "between two queues",
	[PHASE_Q2A] = "queue to remap",
	[PHASE_Q2G] = "queue to getrq",
	[PHASE_G2I] = "getrq to insert",
	[PHASE_Q2M] = "queue to merge",
	[PHASE_I2D] = "insert to issue",
	[PHASE_M2D] = "merge to issue",
	[PHASE_Q2D] = "queue to issue: in the kernel",
	[PHASE_D2C] = "issue to completion: in the device",
	[PHASE_Q2C] = "queue to completion: the whole",
};

/* Counts by powers of two: octave n holds the values from 2^n up to 2^(n+1), and the first 0. */
struct octaves {
	uint64_t counts[OCTAVES], largest;
	unsigned first, end;
};

static uint64_t octave_start(unsigned octave)
{
	return octave ? BIT(octave) : 0;
}

static uint64_t octave_end(unsigned octave)
{
	return MIN(octave_start(octave + 1), INT64_MAX);
}

static struct octaves octaves_of(const struct histogram *histogram)
{
	struct octaves octaves = { .first = OCTAVES };

	for (size_t i = 0; i < histogram->buckets.count; i++) {
		unsigned octave = 63 - (unsigned)__builtin_clzll(histogram_bucket_start(i) | 1);

		if (!histogram->buckets.items[i])
			continue;
		octaves.counts[octave] += histogram->buckets.items[i];
		octaves.largest = MAX(octaves.largest, octaves.counts[octave]);
		octaves.first = MIN(octaves.first, octave);
		octaves.end = octave + 1;
	}
	return octaves;
}

static void histogram_json(struct buffer *out, const struct histogram *histogram)
{
	struct octaves octaves = octaves_of(histogram);

	for (unsigned i = octaves.first; i < octaves.end; i++)
		buffer_printf(
			out, "%c{\"from\":%" PRIu64 ",\"below\":%" PRIu64 ",\"count\":%" PRIu64 "}",
			i == octaves.first ? '[' : ',', octave_start(i), octave_end(i),
			octaves.counts[i]);
	buffer_add_char(out, ']');
}

static void print_phases(struct table *table, const struct disk *disk)
{
	for (size_t phase = 0; phase < LATENCY_PHASES; phase++) {
		const struct histogram *times = &disk->phases[phase];
		AUTO_VALUE(buffer_free) struct buffer json = { 0 };

		if (!times->count)
			continue;
		histogram_json(&json, times);
		table_row(table,
			  (struct cell[]){
				  cell_number(disk->device),
				  cell_string(latency_phase_names[phase]),
				  cell_number(times->count),
				  cell_number(times->min),
				  cell_number((times->sum + times->count / 2) / times->count),
				  cell_number(histogram_percentile(times, 50)),
				  cell_number(histogram_percentile(times, 90)),
				  cell_number(histogram_percentile(times, 99)),
				  cell_number(times->max),
				  cell_string(buffer_string(&json)),
				  cell_string(meanings[phase]),
			  });
	}
}

static struct cell bar(const struct octaves *octaves, unsigned octave)
{
	static const char full[BAR_WIDTH + 1] = "########################";
	uint64_t count = octaves->counts[octave];
	size_t length = count ? (count * BAR_WIDTH + octaves->largest - 1) / octaves->largest : 0;

	return (struct cell){ true, 0, { full, length } };
}

static void print_bars(struct table *table, const struct disk *disk)
{
	struct octaves whole = octaves_of(&disk->phases[PHASE_Q2C]);
	struct octaves device = octaves_of(&disk->phases[PHASE_D2C]);
	const struct layout layout = {
		.columns = bar_columns, .count = ARRAY_COUNT(bar_columns) - (device.largest ? 0 : 2)
	};

	if (!whole.largest && !device.largest)
		return;
	table_begin(table, &layout);
	for (unsigned i = MIN(whole.first, device.first); i < MAX(whole.end, device.end); i++)
		table_row(table, (struct cell[]){
					 cell_number(octave_start(i)),
					 cell_number(octave_end(i)),
					 cell_number(whole.counts[i]),
					 bar(&whole, i),
					 cell_number(device.counts[i]),
					 bar(&device, i),
				 });
	table_end(table);
}

static void add_tally(struct buffer *line, uint64_t count, const char *one, const char *many,
		      uint64_t bytes)
{
	if (!count)
		return;
	buffer_printf(line, "%s%s %s", line->size ? ", " : "", count_text(count).text,
		      count == 1 ? one : many);
	if (bytes)
		buffer_printf(line, " (%s)", size_text(bytes).text);
}

static char *disk_title(const char *label, const struct disk *disk)
{
	AUTO_VALUE(buffer_free) struct buffer tallies = { 0 };

	add_tally(&tallies, disk->reads, "read", "reads", disk->read_bytes);
	add_tally(&tallies, disk->writes, "write", "writes", disk->write_bytes);
	add_tally(&tallies, disk->discards, "discard", "discards", disk->discard_bytes);
	add_tally(&tallies, disk->flushes, "flush", "flushes", 0);
	add_tally(&tallies, disk->errors, "failed", "failed", 0);
	return memory_format("%s%s%s", label, tallies.size ? ": " : "", buffer_string(&tallies));
}

static void note_unmatched(const char *label, const struct disk *disk)
{
	AUTO_VALUE(buffer_free) struct buffer tallies = { 0 };

	add_tally(&tallies, disk->unfinished, "I/O without a completion",
		  "I/Os without a completion", 0);
	add_tally(&tallies, disk->unqueued, "request without a queued I/O",
		  "requests without a queued I/O", 0);
	if (tallies.size)
		message("unmatched on %s: %s", label, buffer_string(&tallies));
}

static int print_disks(struct reading *reading, struct disk_totals *disks, struct error *err)
{
	static const struct layout untitled = { LAYOUT_COLUMNS(phase_columns) };
	AUTO(table_destroy)
	struct table *table = table_create(&reading->out->buffer, &reading->style);
	const struct block_stage *block = block_stage_of(reading->pipeline);
	size_t count;
	const struct disk *all = disk_totals_finish(disks, &count);

	for (size_t i = 0; i < count; i++) {
		AUTO(free) char *label = io_device_label(reading->trace, all[i].device);
		AUTO(free) char *title = disk_title(label, &all[i]);
		const struct layout layout = { .title = title, LAYOUT_COLUMNS(phase_columns) };

		table_begin(table, &layout);
		print_phases(table, &all[i]);
		table_end(table);
		if (reading->style.format == FORMAT_TEXT)
			print_bars(table, &all[i]);
		if (output_flush(reading->out, err) < 0)
			return -1;
		note_unmatched(label, &all[i]);
	}
	if (!count) {
		table_begin(table, &untitled);
		table_end(table);
		io_note_nothing(reading);
	}
	if (block && block_unmatched_events(block))
		message("unmatched: %s %s of I/O whose beginning is not in the trace",
			count_text(block_unmatched_events(block)).text,
			block_unmatched_events(block) == 1 ? "event" : "events");
	return 0;
}

static int run(void *data, struct error *err)
{
	AUTO(reading_close) struct reading *reading = reading_open(data, err);
	struct batch *batch;
	int more;

	if (!reading || reading_open_output(reading, NULL, err) < 0)
		return -1;
	AUTO(disk_totals_destroy)
	struct disk_totals *disks = disk_totals_create(reading->pipeline, reading->trace, true);

	while ((more = reading_next(reading, &batch, err)) > 0)
		disk_totals_add(disks, batch);
	if (more < 0 || print_disks(reading, disks, err) < 0)
		return -1;
	return reading_finish(reading, err);
}

static const struct command io_latency_command = {
	.name = "io latency",
	.operands = "[INPUT]",
	.about = "where I/O spends its time, for each device and layer",
	.examples = "  ktrail io latency --where 'op == \"read\"'\n"
		    "  ktrail io latency --live -d nvme0n1 --duration 10s\n",
	.order = 51,
	.groups = (const struct option_group[]){ OUTPUT_OPTIONS, READ_OPTIONS, { 0 } },
	.args_size = sizeof(struct read_options),
	.run = run,
};
REGISTER(commands, io_latency_command);
