/* Reads the frames of a stack record, and tells the tracer's from the traced code's. */
#include "ftrace/stack.h"

#include <fnmatch.h>

#define FRAMES_MAX 256
#define SMALLEST_PAGE 4096
#define MODULE_GAP_MIN (64 << 10) /* between a module's code and its data */
/* Stands in a stack for a trampoline, which has no symbol. */
#define TRAMPOLINE_FRAME INT32_MAX

enum frame_kind {
	FRAME_TRACED = 1,
	FRAME_TRACER,
	FRAME_UNNAMED,
};

struct stack_layout stack_layout_of(const struct ftrace_format *format)
{
	return (struct stack_layout){ ftrace_format_field(format, "size"),
				      ftrace_format_field(format, "caller") };
}

static size_t read_frames(const struct stack_layout *layout, const struct ftrace_record *record,
			  unsigned width, uint64_t frames[FRAMES_MAX])
{
	/* The format says that there are eight frames, whatever the record holds. */
	struct ftrace_field rest = { .offset = layout->frames ? layout->frames->offset
							      : record->size };
	struct cursor in = ftrace_bytes(record, &rest);
	uint64_t address, most = ftrace_number(record, layout->size);
	size_t count = 0;

	most = most && most < FRAMES_MAX ? most : FRAMES_MAX;
	for (; most && cursor_uint(&in, width, &address); most--) {
		if (!address || sign_extend(address, width) == UINT64_MAX)
			break;
		if (address != TRAMPOLINE_FRAME)
			frames[count++] = address;
	}
	return count;
}

string_id stack_whole(const struct ftrace_context *context, const struct stack_layout *layout,
		      const struct ftrace_record *record)
{
	uint64_t frames[FRAMES_MAX];
	size_t count = read_frames(layout, record, context->abi.long_size, frames);

	return symbols_stack(context->symbols, frames, count);
}

/*
 * Trampolines lie among the modules, and one that was made after the symbols were read seems to be
 * a far part of the module's last symbol.
 */
static bool lies_past_module(struct symbols *symbols, const struct symbol *symbol, uint64_t address)
{
	size_t count;
	const struct symbol *end = symbols_all(symbols, &count) + count, *next = symbol + 1;

	if (!symbol->module || address / SMALLEST_PAGE == symbol->address / SMALLEST_PAGE)
		return false;
	return next == end || !next->module || strcmp(next->module, symbol->module) != 0 ||
	       next->address - symbol->address > MODULE_GAP_MIN;
}

bool stack_frame_is_tracers(const char *function)
{
	/* clang-format off */
	static const char *const tracers[] = {
		"trace_event_*", "do_trace_event_*", "__traceiter_*", "event_triggers_*",
		"*stacktrace_trigger", "ftrace_syscall_*", "ftrace_trampoline", "ftrace_*call*",
		"ftrace_ops_*", "arch_ftrace_ops_*", "function_stack_trace_call", "kprobe_*",
		"kretprobe_*", "aggr_pre_handler", "opt_pre_handler", "optimized_callback",
		"fentry_*", "fexit_*", "fprobe_*", "rethook_*", "arch_rethook_*",
		"call_break_hook", "brk_handler", "do_debug_exception", "el1_dbg",
		"el1h_64_sync*", "function_graph_enter*", "perf_trace_*",
	};
	/* clang-format on */
	for (size_t i = 0; i < ARRAY_COUNT(tracers); i++)
		if (!fnmatch(tracers[i], function, 0))
			return true;
	return false;
}

static enum frame_kind classify(struct symbols *symbols, uint64_t address)
{
	const struct symbol *symbol = symbols_find(symbols, address);

	if (symbol && stack_frame_is_tracers(symbol->name))
		return FRAME_TRACER;
	if (!symbol || lies_past_module(symbols, symbol, address))
		return FRAME_UNNAMED;
	return FRAME_TRACED;
}

string_id stack_of_event(const struct ftrace_context *context, const struct stack_layout *layout,
			 const struct ftrace_record *record, struct map *verdicts)
{
	uint64_t frames[FRAMES_MAX];
	size_t count = read_frames(layout, record, context->abi.long_size, frames), first = 0;

	for (; first + 1 < count; first++) {
		uint64_t *kind = map_at(verdicts, frames[first], 0);

		if (!*kind)
			*kind = classify(context->symbols, frames[first]);
		/* Right below the tracer, a frame without a name is its trampoline. */
		if (*kind == FRAME_TRACED || (*kind == FRAME_UNNAMED && !first))
			break;
	}
	if (count == FRAMES_MAX)
		return symbols_cut_stack(context->symbols, frames + first, count - first);
	return symbols_stack(context->symbols, frames + first, count - first);
}
