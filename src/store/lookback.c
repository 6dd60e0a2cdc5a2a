/* Remembers in which chunk each task may have left a call open. */
#include "store/lookback.h"

void reach_note(struct reach *reach, type_id type, uint64_t task)
{
	if (type == EVENT_SYSCALL_ENTRY || type == EVENT_SYSCALL_RETURN ||
	    type == EVENT_FUNC_ENTRY || type == EVENT_FUNC_RETURN || type == EVENT_PROCESS_EXIT)
		*VECTOR_ADD(reach->notes) = (struct reach_note){ type, task };
}

int64_t reach_end_chunk(struct reach *reach, int64_t first)
{
	const struct reach_note *notes = reach->notes.items;
	int64_t earliest = first;

	for (size_t i = 0; i < reach->notes.count; i++) {
		bool returns =
			notes[i].type == EVENT_SYSCALL_RETURN || notes[i].type == EVENT_FUNC_RETURN;
		const uint64_t *entered =
			map_find(&reach->entered, notes[i].task, notes[i].type - 1U);

		if (returns && entered)
			earliest = MIN(earliest, (int64_t)*entered);
	}
	/* A system call ends before the next begins, while any earlier function may still be open.
	 */
	for (size_t i = 0; i < reach->notes.count; i++)
		if (notes[i].type == EVENT_SYSCALL_ENTRY ||
		    (notes[i].type == EVENT_FUNC_ENTRY &&
		     !map_find(&reach->entered, notes[i].task, EVENT_FUNC_ENTRY)))
			*map_at(&reach->entered, notes[i].task, notes[i].type) = (uint64_t)first;
	for (size_t i = 0; i < reach->notes.count; i++) {
		if (notes[i].type != EVENT_PROCESS_EXIT)
			continue;
		map_remove(&reach->entered, notes[i].task, EVENT_SYSCALL_ENTRY);
		map_remove(&reach->entered, notes[i].task, EVENT_FUNC_ENTRY);
	}
	reach->notes.count = 0;
	return earliest;
}

void reach_free(struct reach *reach)
{
	map_free(&reach->entered);
	VECTOR_FREE(reach->notes);
}
