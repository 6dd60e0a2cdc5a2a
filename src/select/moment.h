/* What --since and --until take: a time from the trace's start, or a time on the wall clock. */
#pragma once

#include <time.h>

#include "select/selection.h"

struct moment {
	const char *text;
	enum moment_kind {
		MOMENT_NONE,
		MOMENT_OFFSET,  /* `ns` after the start */
		MOMENT_EPOCH,   /* `ns` after 1970 */
		MOMENT_DATED,   /* the rest are `parts` and `ns` more, on a calendar */
		MOMENT_NO_YEAR, /* as syslog writes it */
		MOMENT_NO_DAY,
	} kind;
	struct tm parts;
	int64_t ns;
	bool zoned; /* else it is in the local zone */
	long zone_seconds;
};

/* Borrows the text. NULL gives MOMENT_NONE. */
int moment_parse(struct moment *moment, const char *text, struct error *err);
/*
 * Sets the selection's window. A time without a date is the one nearest to the trace, and of
 * several within it the latest, with a warning. Refuses wall-clock times that the trace misses.
 */
int moments_select(const struct moment *since, const struct moment *until, struct trace *trace,
		   struct selection *selection, struct error *err);
