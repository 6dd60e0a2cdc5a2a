/* Wake-ups and forks are acts too, and the stage notes those itself. */
#include "stages/waits/repeats.h"

#include "stages/waits/classify.h"

/* A condition variable of glibc has two futexes side by side, and uses them in turn. */
#define FUTEX_PAIR_BYTES 4

enum {
	NOT_LOOKED_UP,
	QUIET,
	NOTICEABLE
};

void repeat_note_call(struct repeat_watch *watch, struct quiet_calls *quiet,
		      const struct trace *trace, struct row entry)
{
	string_id name = (string_id)row_get(entry, SYSCALL_NAME);
	uint8_t *verdict = VECTOR_AT(quiet->verdicts, name);

	if (UNLIKELY(*verdict == NOT_LOOKED_UP))
		*verdict = call_is_quiet(trace_string(trace, name)->text) ? QUIET : NOTICEABLE;
	watch->current = (struct call_on){ name, row_get(entry, SYSCALL_ARG0) };
	watch->acted |= *verdict == NOTICEABLE;
}

bool repeat_note_sleep(struct repeat_watch *watch, string_id syscall, uint64_t address)
{
	struct call_on last = watch->slept_in, now = { syscall, address };
	uint64_t tolerance = address ? FUTEX_PAIR_BYTES : 0;
	bool acted = watch->acted;

	if (!address && watch->current.name == syscall)
		now.argument = watch->current.argument;
	watch->slept_in = now;
	watch->acted = false;
	return !acted && syscall != STRING_EMPTY && now.name == last.name &&
	       MAX(now.argument, last.argument) - MIN(now.argument, last.argument) <= tolerance;
}
