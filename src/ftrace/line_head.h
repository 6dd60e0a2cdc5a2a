/*
 * The columns that an event's line begins with, as the kernel, trace-cmd and perf print them:
 *
 *	bash-171   (  171) [000] d..2.  365.592402: ...    the thread group and flags are optional
 *	bash-171     0d..2. 644852us+: ...                 the latency format, as on a console
 *	bash   171   0 1 00000002 00000000 [9d6f4] 644.852ms (+0.2ms): ...     and that, verbose
 *	bash 171/171 [000]  365.592402: ...                perf; the pid and CPU are optional
 */
#pragma once

#include "base/cursor.h"

struct line_head {
	struct cursor comm; /* empty if the line does not know it */
	bool comm_may_be_cut;
	int32_t tid, pid; /* or ID_UNKNOWN */
	unsigned cpu;     /* or CPU_UNKNOWN */
	int64_t time;
	bool has_flags;
	uint8_t flags, preempt; /* as in a record */
	bool by_perf;
	bool in_ticks; /* the time is a plain number, of a clock that counts something else */
	struct cursor body;
};

bool line_head_parse(struct cursor line, struct line_head *head);
/* Takes letters such as "d.h2.", and fills in the flags. */
bool line_head_take_flags(struct cursor *in, struct line_head *head);
/* For a column of `width` letters. It takes off padding, and what another tool put before that. */
void line_head_set_comm(struct line_head *head, struct cursor comm, size_t width);
