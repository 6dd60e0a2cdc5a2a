/* Parses any text as the kernel's `trace` file, whose task names and strings anyone can choose. */
#include "capture/ftrace/buffer_text.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const char events[] = "sched:sched_switch\nktracer:e_vfs_read_d4b04a67\n";
	AUTO(trace_destroy) struct trace *trace = trace_create();
	AUTO(tasks_destroy) struct tasks *tasks = tasks_create(trace);
	AUTO(batch_destroy) struct batch *batch = batch_create(trace);
	struct buffer_text *text = buffer_text_parse(
		cursor_over(data, size), cursor_over(events, strlen(events)), trace, tasks);
	struct error err;

	while (buffer_text_next(text, batch, &err) > 0)
		batch_clear(batch);
	buffer_text_close(text);
	return 0;
}
