/* ktrail doctor: what this kernel allows, and how to get the rest. */
#include "capture/capture.h"
#include "cli/listing.h"

static const struct column columns[] = {
	{ "feature", FIELD_STRING },
	{ "works", FIELD_STRING, COLUMN_TEXT_ONLY },
	{ "works", FIELD_BOOL, COLUMN_DATA_ONLY },
	{ "detail", FIELD_TEXT },
	{ "remedy", FIELD_TEXT, COLUMN_DATA_ONLY },
};
static const struct layout layout = { LAYOUT_COLUMNS(columns) };

static void add_check(void *context, const struct capture_check *check)
{
	struct listing *listing = context;
	struct cell blank = cell_string("");

	table_row(listing->table,
		  (struct cell[]){ cell_string(check->feature),
				   cell_string(check->works ? "yes" : "NO"),
				   cell_number(check->works), cell_string(check->detail),
				   cell_string(check->remedy) });
	if (!check->remedy || listing->style.format != FORMAT_TEXT)
		return;
	AUTO(free) char *remedy = memory_format("-> %s", check->remedy);

	table_row(listing->table,
		  (struct cell[]){ blank, blank, blank, cell_string(remedy), blank });
}

static int run(void *data, struct error *err)
{
	AUTO(listing_close) struct listing *listing = listing_open(data, &layout, err);

	if (!listing)
		return -1;
	capture_examine(add_check, listing);
	return listing_finish(listing, err);
}

static const struct command doctor_command = {
	.name = "doctor",
	.operands = "",
	.about = "what this kernel allows, and how to get the rest",
	.order = 95,
	.groups = (const struct option_group[]){ { "Output", listing_option_rows }, { 0 } },
	.args_size = sizeof(struct listing_options),
	.run = run,
};
REGISTER(commands, doctor_command);
