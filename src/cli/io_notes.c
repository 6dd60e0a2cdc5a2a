/* Words that the `io` commands share. */
#include "cli/io_notes.h"

#include "base/escape.h"
#include "cli/messages.h"
#include "event/device_names.h"

void io_note_nothing(const struct reading *reading)
{
	const struct trace *trace = reading->trace;
	uint64_t events = 0;

	for (type_id type = EVENT_BLOCK_QUEUE; type_is_block(type); type++)
		events += trace_type(trace, type)->total;
	if (trace->info.surveyed && !events)
		message("this trace has no block events (there was no disk I/O, or it was "
			"recorded without -e block)");
	else
		message("no disk I/O was %s", trace->info.live ? "seen" : "found");
}

char *io_device_label(const struct trace *trace, uint64_t device)
{
	const char *name = device_name(trace, device);
	struct buffer label = { 0 };

	buffer_printf(&label, "%u,%u", device_major(device), device_minor(device));
	if (name) {
		buffer_add_string(&label, " (");
		escape_text(&label, name, strlen(name));
		buffer_add_char(&label, ')');
	}
	return buffer_string(&label);
}
