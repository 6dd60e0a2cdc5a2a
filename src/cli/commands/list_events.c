/* ktrail list events: the events that -e can name, with their fields. */
#include "base/escape.h"
#include "capture/capture.h"
#include "cli/listing.h"
#include "cli/messages.h"
#include "select/patterns.h"

static const struct column columns[] = {
	{ "event", FIELD_STRING },
	{ "about", FIELD_STRING },
	{ "fields", FIELD_TEXT, COLUMN_TEXT_ONLY },
	{ "fields", FIELD_TEXT, COLUMN_JSON },
};
static const struct layout layout = { LAYOUT_COLUMNS(columns) };

static void list_type(struct table *table, const struct event_type *type)
{
	AUTO_VALUE(buffer_free) struct buffer text = { 0 };
	AUTO_VALUE(buffer_free) struct buffer json = { 0 };

	buffer_add_char(&json, '[');
	for (unsigned i = 0; i < type->field_count; i++) {
		const char *name = type->fields[i].name;

		if (i == type->stack_field)
			continue;
		buffer_add_string(&json, text.size ? "," : "");
		escape_json(&json, name, strlen(name));
		buffer_printf(&text, "%s%s", text.size ? " " : "", name);
	}
	buffer_add_char(&json, ']');
	table_row(table, (struct cell[]){ cell_string(type->name), cell_string(type->about),
					  cell_string(buffer_string(&text)),
					  cell_string(buffer_string(&json)) });
}

static int run(void *data, struct error *err)
{
	const struct listing_options *options = data;
	const struct words *patterns = &options->operands.words;
	AUTO(listing_close) struct listing *listing = listing_open(options, &layout, err);
	size_t listed = 0;

	if (!listing)
		return -1;
	for (size_t i = 0; i < patterns->count; i++)
		if (strchr(patterns->items[i], ':') &&
		    capture_declare(listing->trace, patterns->items[i], err) < 0)
			return -1;
	for (size_t id = 0; id < listing->trace->types.count; id++) {
		const struct event_type *type = listing->trace->types.items[id];

		if (patterns->count && !patterns_match(patterns, type))
			continue;
		list_type(listing->table, type);
		listed++;
	}
	if (!listed)
		return error_set(err, "no event matches '%s' (tracepoints are written system:name)",
				 patterns->items[0]);
	if (listing_finish(listing, err) < 0)
		return -1;
	if (!patterns->count && listing->out->terminal)
		message("for the kernel's tracepoints: ktrail list events '*:*'");
	return STATUS_DONE;
}

static const struct command list_events_command = {
	.name = "list events",
	.operands = "[PATTERN...]",
	.about = "the events that -e can name, with their fields",
	.examples = "  ktrail list events block\n  ktrail list events 'sched:*'\n",
	.order = 90,
	.groups = (const struct option_group[]){ { "Output", listing_option_rows }, { 0 } },
	.args_size = sizeof(struct listing_options),
	.run = run,
};
REGISTER(commands, list_events_command);
