/* An answer that fills the terminal and is redrawn in place, with rates and keys to sort. */
#pragma once

#include "answers/answer.h"
#include "base/output.h"
#include "render/value.h"

struct live_view_options {
	const char *title;
	struct output *out; /* a terminal; see screen_available */
	int messages;       /* the descriptor that messages go to */
	const struct style *style;
	size_t top; /* the most rows to show */
	int64_t interval_ns;
};

/* Shows the columns of an answer without rows. What the options point to must outlive it. */
struct live_view *live_view_open(struct answer *answer, const struct live_view_options *options,
				 struct error *err);
/* Gives the terminal back, and leaves in the output the last table that had rows. */
void live_view_close(struct live_view *view);

/* Takes the rows of a finished interval. */
void live_view_show(struct live_view *view, struct answer *answer);
/* Call it after each batch. It follows keys and resizes; `q` stops the capture like Ctrl-C. */
void live_view_poll(struct live_view *view);
