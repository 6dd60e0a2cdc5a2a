/*
 * Tells whether a sleep repeats the thread's last one: it is in the same call, on the same thing,
 * and the thread has done nothing in between that another could notice.
 */
#pragma once

#include "event/batch.h"

struct call_on {
	string_id name;
	uint64_t argument; /* the first, or 0 if the thread's calls are not recorded */
};

/* One thread's. A zeroed one has not slept yet. */
struct repeat_watch {
	struct call_on current, slept_in;
	bool acted;
};

/* Which calls change nothing for others, by their names' ids. A zeroed one is empty. */
struct quiet_calls {
	VECTOR(uint8_t) verdicts;
};

void repeat_note_call(struct repeat_watch *watch, struct quiet_calls *quiet,
		      const struct trace *trace, struct row entry);
/* For an interruptible sleep. `address` is that of its futex, or 0. */
bool repeat_note_sleep(struct repeat_watch *watch, string_id syscall, uint64_t address);
