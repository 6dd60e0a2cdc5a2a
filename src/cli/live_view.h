/*
 * A table that fills the terminal and is redrawn in place, with rates and keys to sort and quit.
 * It takes the same layout and cells as export/table.h.
 */
#pragma once

#include "cli/reading.h"
#include "render/table.h"

struct live_view_options {
	const char *title;
	/* Each FIELD_SIZE column gets a rate. Those of FIELD_TIME and COLUMN_DATA_ONLY are hidden.
	 */
	const struct layout *layout;
	size_t top; /* the most rows to show, or 0 for all that fit */
	int64_t interval_ns;
};

/* Whether the input is live and the output is text for a terminal that we may take over. */
bool live_view_suits(const struct reading *reading);
/* The reading and the layout must outlive the view. */
struct live_view *live_view_open(struct reading *reading, const struct live_view_options *options,
				 struct error *err);
/* Gives the terminal back, and leaves on it the last table that had rows. */
void live_view_close(struct live_view *view);
DEFINE_AUTO(live_view_close, struct live_view)

/* All rows of one interval, in any order. The cells are copied. */
void live_view_begin(struct live_view *view, int64_t start, int64_t end);
void live_view_row(struct live_view *view, const struct cell *cells);
void live_view_end(struct live_view *view);

/* Call it after each batch. It follows keys and resizes; `q` stops the capture like Ctrl-C. */
void live_view_poll(struct live_view *view);
