/*
 * Ring-buffer pages and event formats. The input is a byte of settings; pairs of a system's name
 * and a format, each ending in a NUL; an empty name; printk_formats and a NUL; and pages, which go
 * to whichever of two CPUs asks.
 */
#include "ftrace/merge.h"
#include "support/drain.h"

#define PAGE_BYTES 512

struct cpu {
	struct ftrace_stream stream;
	struct cursor *pages;
};

struct pages_source {
	struct source source;
	struct ftrace_merge *merge;
};

static int next_page(struct ftrace_stream *stream, struct cursor *page, struct error *err)
{
	struct cursor *pages = CONTAINER_OF(stream, struct cpu, stream)->pages;

	return cursor_take(pages, MIN(PAGE_BYTES, cursor_left(pages)), page) && cursor_left(page);
}

static int pages_next(struct source *source, struct batch *batch, struct error *err)
{
	return ftrace_merge_next(CONTAINER_OF(source, struct pages_source, source)->merge, batch,
				 err);
}

static void pages_close(struct source *source)
{
	ftrace_merge_destroy(CONTAINER_OF(source, struct pages_source, source)->merge);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const struct source_ops ops = { pages_next, pages_close };
	struct cursor in = cursor_over(data, size);
	const char *system, *text;
	uint8_t settings = 0;
	struct error err;

	cursor_u8(&in, &settings);
	AUTO(trace_destroy) struct trace *trace = trace_create();
	AUTO(tasks_destroy) struct tasks *tasks = tasks_create(trace);
	AUTO(symbols_destroy) struct symbols *symbols = symbols_create(trace);
	struct ftrace_abi abi = { settings & 1, settings & 2 ? 4 : 8,
				  settings & 4 ? &arch_x86 : NULL };
	AUTO(ftrace_decoder_destroy)
	struct ftrace_decoder *decoder = ftrace_decoder_create(
		&(struct ftrace_context){ trace, tasks, symbols, abi, settings & 8 });
	struct pages_source pages = { { &ops, trace }, ftrace_merge_create(decoder) };
	struct cpu cpus[] = { { { next_page, 0 }, &in }, { { next_page, 1 }, &in } };

	symbols_add(symbols, &(struct symbol){ 0x1000, "function", NULL, 't' });
	while (cursor_string(&in, &system) && system[0] && cursor_string(&in, &text))
		ftrace_decoder_parse_format(decoder, system, cursor_over(text, strlen(text)), &err);
	if (cursor_string(&in, &text))
		ftrace_decoder_add_strings(decoder, cursor_over(text, strlen(text)));
	if (settings & 16)
		ftrace_decoder_declare(decoder, "*:*", &err);
	for (size_t i = 0; i < ARRAY_COUNT(cpus); i++)
		ftrace_merge_add(pages.merge, &cpus[i].stream);
	drain_source(&pages.source);
	return 0;
}
