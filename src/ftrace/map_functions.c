/* The records of the function and function_graph tracers. */
#include "ftrace/mapping.h"

/* The upper half counts how often migration is disabled. */
#define PREEMPT_DEPTH_MASK 0x0f

enum {
	ADDRESS,
	OTHER, /* the caller, or the result */
	CALL_TIME,
	RETURN_TIME
};

struct row ftrace_add_call(const struct ftrace_context *context, struct batch *batch,
			   const struct ftrace_record *record, string_id function, uint64_t caller)
{
	struct row row = ftrace_add(batch, EVENT_FUNC_ENTRY, record);
	uint64_t offset;

	row_set(row, FUNC_FUNCTION, function);
	row_set(row, FUNC_FLAGS, record->flags);
	row_set(row, FUNC_PREEMPT, record->preempt & PREEMPT_DEPTH_MASK);
	if (caller) {
		row_set(row, FUNC_CALLER, symbols_name(context->symbols, caller, &offset));
		row_set(row, FUNC_CALLER_OFFSET, offset);
	}
	return row;
}

static string_id function_of(const struct mapped *mapped, const struct ftrace_record *record)
{
	return symbols_name(mapped->context->symbols, mapped_number(mapped, record, ADDRESS), NULL);
}

static bool called(struct mapped *mapped, const struct ftrace_record *record, struct batch *batch)
{
	uint64_t copy;
	string_id function = symbols_function(mapped->context->symbols,
					      mapped_number(mapped, record, ADDRESS), &copy);
	struct row row = ftrace_add_call(mapped->context, batch, record, function,
					 mapped_number(mapped, record, OTHER));

	if (copy)
		row_set(row, FUNC_ADDRESS, copy);
	return true;
}

static bool returned(struct mapped *mapped, const struct ftrace_record *record, struct batch *batch)
{
	struct row row = mapped_add(mapped, record, batch);

	row_set(row, FUNC_FUNCTION, function_of(mapped, record));
	mapped_copy(mapped, record, OTHER, row, FUNC_RET);
	uint64_t called_at = mapped_number(mapped, record, CALL_TIME);
	int64_t duration = (int64_t)(mapped_number(mapped, record, RETURN_TIME) - called_at);

	/* On another CPU's clock, a call may seem to end before it began. */
	if (called_at && duration >= 0)
		row_set(row, FUNC_DURATION, (uint64_t)duration);
	return true;
}

#define FLAGS (MAPPING_UNLISTED | MAPPING_SYMBOLS)

const struct mapping function_mappings[] = {
	{ EVENT_FUNC_ENTRY, "ftrace", "function", called, { "ip", "?parent_ip" }, FLAGS },
	{ EVENT_FUNC_ENTRY, "ftrace", "funcgraph_entry", called, { "func" }, FLAGS },
	{ EVENT_FUNC_ENTRY,
	  "ftrace",
	  "fgraph_retaddr_entry",
	  called,
	  { "func", "retaddr" },
	  FLAGS },
	{ EVENT_FUNC_RETURN,
	  "ftrace",
	  "funcgraph_exit",
	  returned,
	  { "func", "?retval", "?calltime", "?rettime" },
	  FLAGS },
	{ 0 },
};
