/* Remembers in which chunk each task may have left a call open. */
#include "store/lookback.h"

void lookback_note(struct lookback *lookback, type_id type, uint64_t task)
{
	if (type == EVENT_SYSCALL_ENTRY || type == EVENT_SYSCALL_RETURN ||
	    type == EVENT_FUNC_ENTRY || type == EVENT_FUNC_RETURN || type == EVENT_PROCESS_EXIT)
		*VECTOR_ADD(lookback->notes) = (struct lookback_note){ type, task };
}

int64_t lookback_end_chunk(struct lookback *lookback, int64_t first)
{
	const struct lookback_note *notes = lookback->notes.items;
	int64_t earliest = first;

	for (size_t i = 0; i < lookback->notes.count; i++) {
		bool returns =
			notes[i].type == EVENT_SYSCALL_RETURN || notes[i].type == EVENT_FUNC_RETURN;
		const uint64_t *entered =
			map_find(&lookback->entered, notes[i].task, notes[i].type - 1U);

		if (returns && entered)
			earliest = MIN(earliest, (int64_t)*entered);
	}
	/* A system call ends before the next begins, while any earlier function may still be open.
	 */
	for (size_t i = 0; i < lookback->notes.count; i++)
		if (notes[i].type == EVENT_SYSCALL_ENTRY ||
		    (notes[i].type == EVENT_FUNC_ENTRY &&
		     !map_find(&lookback->entered, notes[i].task, EVENT_FUNC_ENTRY)))
			*map_at(&lookback->entered, notes[i].task, notes[i].type) = (uint64_t)first;
	for (size_t i = 0; i < lookback->notes.count; i++) {
		if (notes[i].type != EVENT_PROCESS_EXIT)
			continue;
		map_remove(&lookback->entered, notes[i].task, EVENT_SYSCALL_ENTRY);
		map_remove(&lookback->entered, notes[i].task, EVENT_FUNC_ENTRY);
	}
	lookback->notes.count = 0;
	return earliest;
}

void lookback_free(struct lookback *lookback)
{
	map_free(&lookback->entered);
	VECTOR_FREE(lookback->notes);
}
