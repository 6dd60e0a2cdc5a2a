/* The frame of a command that prints one table and reads no trace. */
#pragma once

#include "base/output.h"
#include "cli/command.h"
#include "render/table.h"

/* The first member of such a command's struct. */
struct listing_options {
	struct operands operands;
	const char *output;
	enum format format;
};

extern const struct option_row listing_option_rows[];

struct listing {
	struct trace *trace; /* empty, with warnings going to stderr */
	struct output *out;
	struct style style;
	struct table *table; /* begun */
};

struct listing *listing_open(const struct listing_options *options, const struct layout *layout,
			     struct error *err);
int listing_finish(struct listing *listing, struct error *err);
void listing_close(struct listing *listing);
DEFINE_AUTO(listing_close, struct listing)

extern const char *const format_names[];
/* On a terminal, for text, unless the environment says no. */
bool colour_wanted(const struct output *out, enum format format);
