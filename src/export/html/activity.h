/* How much happened when: events by kind, the latency of system calls, and losses. */
#pragma once

#include "export/html/rows.h"

struct loss {
	int64_t since, until;
};

/* A zeroed one is empty. */
struct activity {
	uint64_t events;                      /* without trace.lost, as in `info` */
	series_id by_type[BUILTIN_TYPES + 1]; /* the last is for all other types */
	struct heat syscall_heat;
	VECTOR(struct loss) losses;
};

void activity_add(struct activity *activity, struct axis *axis, const struct batch *batch,
		  const struct step_runs *runs);
void activity_write(const struct activity *activity, const struct axis *axis,
		    struct page_rows *rows);
void activity_free(struct activity *activity);
