/* Opens and finishes a plain listing. */
#include "cli/listing.h"

#include "cli/messages.h"

const char *const format_names[] = { "text", "json", "csv", NULL };

const struct option_row listing_option_rows[] = {
	{ "output", 'o', OPTION_TEXT, offsetof(struct listing_options, output), "FILE",
	  "write here instead of standard output" },
	{ "format", 0, OPTION_CHOICE, offsetof(struct listing_options, format), NULL,
	  "JSON is one object a line", format_names },
	{ 0 },
};

bool colour_wanted(const struct output *out, enum format format)
{
	const char *no_colour = getenv("NO_COLOR"), *terminal = getenv("TERM");

	return out->terminal && format == FORMAT_TEXT && !(no_colour && *no_colour) &&
	       !(terminal && !strcmp(terminal, "dumb"));
}

struct listing *listing_open(const struct listing_options *options, const struct layout *layout,
			     struct error *err)
{
	struct output *out = output_open(options->output, OUTPUT_WHOLE, err);

	if (!out)
		return NULL;
	struct listing *listing = NEW(struct listing);

	listing->out = out;
	listing->trace = trace_create();
	listing->trace->on_warning = message_warning;
	listing->style = (struct style){ listing->trace, options->format,
					 .colour = colour_wanted(out, options->format) };
	listing->table = table_create(&out->buffer, &listing->style);
	table_begin(listing->table, layout);
	return listing;
}

int listing_finish(struct listing *listing, struct error *err)
{
	table_end(listing->table);
	return output_finish(listing->out, err);
}

void listing_close(struct listing *listing)
{
	table_destroy(listing->table);
	trace_destroy(listing->trace);
	output_close(listing->out);
	free(listing);
}
