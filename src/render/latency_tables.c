/* Lays out the phases of each device, with bars. */
#include "render/latency_tables.h"

#include "answers/io/disks.h"
#include "answers/io/latency.h"
#include "base/escape.h"
#include "base/units.h"

#define BAR_WIDTH 24

static const struct column bar_columns[] = {
	{ "from", FIELD_DURATION },          { "below", FIELD_DURATION },
	{ "q2c", FIELD_UINT, COLUMN_COUNT }, { "q2c_bar", FIELD_STRING, 0, "" },
	{ "d2c", FIELD_UINT, COLUMN_COUNT }, { "d2c_bar", FIELD_STRING, 0, "" },
};

static struct cell bar(const struct octaves *octaves, unsigned octave)
{
	static const char full[BAR_WIDTH + 1] = "########################";
	uint64_t count = octaves->counts[octave];
	size_t length = count ? (count * BAR_WIDTH + octaves->largest - 1) / octaves->largest : 0;

	return (struct cell){ true, 0, { full, length } };
}

static void print_bars(struct table *table, const struct answer *latency, size_t first, size_t end)
{
	struct octaves whole = { .first = OCTAVES }, device = whole;
	struct layout layout = { LAYOUT_COLUMNS(bar_columns) };

	for (size_t i = first; i < end; i++) {
		const struct answer_row *row = latency->rows.items[i];

		if (row->values[LATENCY_PHASE] == PHASE_Q2C)
			whole = octaves_of(row->histogram);
		if (row->values[LATENCY_PHASE] == PHASE_D2C)
			device = octaves_of(row->histogram);
	}
	if (!whole.largest && !device.largest)
		return;
	if (!device.largest)
		layout.count -= 2;
	table_begin(table, &layout);
	for (unsigned i = MIN(whole.first, device.first); i < MAX(whole.end, device.end); i++)
		table_row(table, (struct cell[]){
					 cell_number(octave_start(i)),
					 cell_number(octave_start(i + 1)),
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

/* "254,0 (vda)", or the number alone. */
static char *label_of(const struct answer *disks, const uint64_t *disk)
{
	uint64_t device = disk[DISK_DEVICE];
	const struct string *name = trace_string(disks->trace, disk[DISK_NAME]);
	struct buffer label = { 0 };

	buffer_printf(&label, "%u,%u", device_major(device), device_minor(device));
	if (name->length) {
		buffer_add_string(&label, " (");
		escape_text(&label, name->text, name->length);
		buffer_add_char(&label, ')');
	}
	return buffer_string(&label);
}

static char *title_of(const char *label, const uint64_t *disk)
{
	AUTO_VALUE(buffer_free) struct buffer tallies = { 0 };

	add_tally(&tallies, disk[DISK_READS], "read", "reads", disk[DISK_READ_BYTES]);
	add_tally(&tallies, disk[DISK_WRITES], "write", "writes", disk[DISK_WRITE_BYTES]);
	add_tally(&tallies, disk[DISK_DISCARDS], "discard", "discards", disk[DISK_DISCARD_BYTES]);
	add_tally(&tallies, disk[DISK_FLUSHES], "flush", "flushes", 0);
	add_tally(&tallies, disk[DISK_ERRORS], "failed", "failed", 0);
	return memory_format("%s%s%s", label, tallies.size ? ": " : "", buffer_string(&tallies));
}

static void note_unmatched(struct answer *latency, const char *label, const uint64_t *disk)
{
	AUTO_VALUE(buffer_free) struct buffer tallies = { 0 };

	add_tally(&tallies, disk[DISK_UNFINISHED], "I/O without a completion",
		  "I/Os without a completion", 0);
	add_tally(&tallies, disk[DISK_UNQUEUED], "request without a queued I/O",
		  "requests without a queued I/O", 0);
	if (tallies.size)
		answer_note(latency, "unmatched on %s: %s", label, buffer_string(&tallies));
}

int latency_print(struct output *out, const struct style *style, const struct answer *disks,
		  struct answer *latency, struct error *err)
{
	AUTO(table_destroy) struct table *table = table_create(&out->buffer, style);
	struct layout layout = { .columns = latency->columns, .count = latency->layout.count };

	if (style->format == FORMAT_CSV)
		table_begin(table, &layout);
	for (size_t i = 0, first = 0, end = 0; i < disks->rows.count; i++, first = end) {
		const uint64_t *disk = disks->rows.items[i]->values;
		AUTO(free) char *label = label_of(disks, disk);
		AUTO(free) char *title = title_of(label, disk);

		while (end < latency->rows.count &&
		       latency->rows.items[end]->values[LATENCY_DEVICE] == disk[DISK_DEVICE])
			end++;
		layout.title = title;
		table_begin(table, &layout);
		if (answer_print_rows(out, table, latency, first, end, err) < 0)
			return -1;
		if (style->format == FORMAT_TEXT)
			print_bars(table, latency, first, end);
		note_unmatched(latency, label, disk);
	}
	return 0;
}
