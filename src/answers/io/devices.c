/* Bounds the number of devices, and explains an answer without any. */
#include "answers/io/devices.h"

bool device_admit(struct map *seen, uint64_t device)
{
	if (seen->count < DEVICES_MAX)
		map_at(seen, device, 0);
	return map_find(seen, device, 0) != NULL;
}

const char *no_disk_io_reason(const struct trace *trace)
{
	uint64_t events = 0;

	for (type_id type = EVENT_BLOCK_QUEUE; type_is_block(type); type++)
		events += trace_type(trace, type)->total;
	if (trace->info.surveyed && !events)
		return "this trace has no block events (there was no disk I/O, or it was recorded "
		       "without -e block)";
	return trace->info.live ? "no disk I/O was seen" : "no disk I/O was found";
}

void note_no_disk_io(struct answer *answer)
{
	answer_note(answer, "%s", no_disk_io_reason(answer->trace));
}
