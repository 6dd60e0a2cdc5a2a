/* The functions that the running kernel can trace, and which of them are chosen. */
#pragma once

#include "capture/ftrace/files.h"
#include "symbols/symbols.h"

/* How a chosen function is traced. */
enum hook {
	HOOK_NONE,   /* not at all */
	HOOK_TRACER, /* the function tracer: entries alone, for any number, at the least cost */
	HOOK_KPROBE, /* probes of its own, with typed arguments */
	HOOK_GLOB,   /* an fprobe that it shares with all that match a glob */
};

struct kernel_function {
	const char *name;
	const char *module; /* NULL in the kernel itself */
	uint32_t line;      /* of available_filter_functions, by which a filter can name it */
	uint32_t copy;      /* how many before it have its name and module */
	/* Known after functions_locate, unless the kernel hides its addresses. */
	uint64_t address;
	bool ambiguous; /* other symbols have its name */

	bool chosen;
	bool named; /* chosen by name or address, so it goes first where there is a limit */
	bool stops; /* calling it ends the tracing */
	enum hook hook;
};

struct function_list {
	struct trace *trace;
	VECTOR(struct kernel_function) all; /* by address within each module */
	struct strings globs;               /* that made the choice; hints for HOOK_GLOB */
	struct strings awaited;             /* modules that are chosen whole, but not loaded */
	struct symbols *symbols;
	struct buffer text;
};

#define EACH_FUNCTION(function, list)                                                              \
	for (struct kernel_function *function = (list)->all.items;                                 \
	     (function) && (function) < (list)->all.items + (list)->all.count; (function)++)

/* The trace is for warnings. Fails in one line where the kernel refuses function tracing. */
struct function_list *functions_read(struct trace *trace, struct error *err);
void functions_free(struct function_list *list);
DEFINE_AUTO(functions_free, struct function_list)
/* Whether a hook would work now. The list can be read even while the sysctl has them all off. */
int functions_check(int root, struct error *err);
bool functions_switched_off(void);

/* Fills in the addresses, the first time. Returns the kernel's symbols, which the list owns. */
struct symbols *functions_locate(struct function_list *list);
size_t functions_chosen(const struct function_list *list);
/* Chooses the functions of the awaited modules that have been loaded since. */
void functions_take_awaited(struct function_list *list);

/* fnmatch, but quick to refuse, as it must be for 40,000 names. */
bool name_fits(const char *name, const char *glob);
/* The same for equal strings, and 0 for NULL. */
uint64_t name_hash(const char *name);

static inline bool same_module(const char *a, const char *b)
{
	return a == b || (a && b && !strcmp(a, b));
}
