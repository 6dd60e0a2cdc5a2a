/* Prints the hits of `watch`. */
#pragma once

#include "answers/watch/trigger.h"
#include "cli/reading.h"
#include "cli/watch_why.h"
#include "render/event_lines.h"

struct hit_printer {
	struct reading *reading;
	struct event_lines *lines;
	const char *condition;
	struct hit_explainer *explainer; /* or NULL */
};

/* CSV's heading; nothing in the other formats. */
void hit_print_heading(const struct hit_printer *printer, const struct trigger *trigger);
int hit_print(const struct hit_printer *printer, const struct hit *hit, struct error *err);
