/* Describes the kernel function events. */
#include "event/builtin_func.h"

#define DETAIL (FIELD_SPARSE | FIELD_QUIET)

const struct field func_entry_fields[] = {
	{ "function", FIELD_SYMBOL, FIELD_CONTEXT | FIELD_BARE },
	{ "caller", FIELD_SYMBOL },
	{ "caller_offset", FIELD_HEX, DETAIL },
	{ "flags", FIELD_UINT, DETAIL },
	{ "preempt", FIELD_UINT, DETAIL },
	{ "arg0", FIELD_HEX, DETAIL },
	{ "arg1", FIELD_HEX, DETAIL },
	{ "arg2", FIELD_HEX, DETAIL },
	{ "arg3", FIELD_HEX, DETAIL },
	{ "arg4", FIELD_HEX, DETAIL },
	{ "arg5", FIELD_HEX, DETAIL },
	{ "arg6", FIELD_HEX, DETAIL },
	{ "arg7", FIELD_HEX, DETAIL },
	{ "args", FIELD_TEXT, FIELD_SPARSE | FIELD_BARE },
	{ "depth", FIELD_UINT, FIELD_SPARSE | FIELD_DERIVED },
	{ "stack_pointer", FIELD_HEX, DETAIL },
	{ "global0", FIELD_HEX, FIELD_SPARSE },
	{ "global1", FIELD_HEX, FIELD_SPARSE },
	{ "global2", FIELD_HEX, FIELD_SPARSE },
	{ "global3", FIELD_HEX, FIELD_SPARSE },
	{ 0 },
};

const struct field func_return_fields[] = {
	{ "function", FIELD_SYMBOL, FIELD_CONTEXT | FIELD_BARE },
	{ "ret", FIELD_RESULT },
	{ "entry_time", FIELD_TIME, FIELD_SPARSE | FIELD_DERIVED },
	{ "depth", FIELD_UINT, FIELD_SPARSE | FIELD_DERIVED },
	{ 0 },
};
