/* ktrail io count: block events and their bytes, by device, action and direction. */
#include "answers/io/counts.h"
#include "cli/io_notes.h"
#include "render/table.h"

static const struct column columns[] = {
	{ "device", FIELD_DEVICE },
	{ "action", FIELD_STRING },
	{ "op", FIELD_STRING },
	{ "rw", FIELD_STRING },
	{ "count", FIELD_UINT, COLUMN_COUNT },
	{ "bytes", FIELD_SIZE, COLUMN_DATA_ONLY },
	{ "kib", FIELD_UINT, COLUMN_COUNT | COLUMN_TEXT_ONLY, "KiB" },
};

static const struct layout layout = { LAYOUT_COLUMNS(columns) };

static void print_counts(struct reading *reading, struct counts *counts)
{
	AUTO(table_destroy)
	struct table *table = table_create(&reading->out->buffer, &reading->style);
	size_t count;
	const struct count_row *rows = counts_finish(counts, &count);

	table_begin(table, &layout);
	for (size_t i = 0; i < count; i++) {
		const struct count_row *row = &rows[i];

		table_row(table, (struct cell[]){
					 cell_number(row->device),
					 cell_string(row->action),
					 cell_name(reading->trace, row->op),
					 cell_name(reading->trace, row->rw),
					 cell_number(row->count),
					 cell_number(row->bytes),
					 cell_number(row->bytes / 1024),
				 });
	}
	table_end(table);
	if (!count)
		io_note_nothing(reading);
}

static int run(void *data, struct error *err)
{
	AUTO(reading_close) struct reading *reading = reading_open(data, err);
	struct batch *batch;
	int more;

	if (!reading || reading_open_output(reading, NULL, err) < 0)
		return -1;
	AUTO(counts_destroy)
	struct counts *counts = counts_create(reading->pipeline, reading->trace);

	while ((more = reading_next(reading, &batch, err)) > 0)
		counts_add(counts, batch);
	if (more < 0)
		return -1;
	print_counts(reading, counts);
	return reading_finish(reading, err);
}

static const struct command io_count_command = {
	.name = "io count",
	.operands = "[INPUT]",
	.about = "block events and their KiB, by device, action and direction",
	.examples = "  ktrail io count sda.blktrace.*\n"
		    "  ktrail io count --live -d /var --duration 10s\n",
	.order = 50,
	.groups = (const struct option_group[]){ OUTPUT_OPTIONS, READ_OPTIONS, { 0 } },
	.args_size = sizeof(struct read_options),
	.run = run,
};
REGISTER(commands, io_count_command);
