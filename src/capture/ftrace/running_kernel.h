/* A decoder for the running kernel's records, which fetches formats, symbols and types on demand.
 */
#pragma once

#include "capture/ftrace/files.h"
#include "ftrace/merge.h"

struct running_kernel {
	struct trace *trace;
	int root; /* tracefs */
	struct ftrace_decoder *decoder;
	struct ftrace_merge *merge;
	struct symbols *symbols;
	bool has_symbols, tried_types;
	struct kernel_types *types;
	struct buffer modules; /* their layout when the symbols were read */
};

/* The trace, the tasks, `raw` and `tasks_known` are taken from `given`. */
struct running_kernel *running_kernel_open(const struct ftrace_context *given, struct error *err);
void running_kernel_close(struct running_kernel *kernel);

/* The "system/name" of the events that match a "system:name" glob. */
struct strings running_kernel_events(const struct running_kernel *kernel, const char *pattern);
/* Gives the decoder their formats. */
void running_kernel_add_formats(struct running_kernel *kernel, const char *pattern);
/* Gives it the kernel's constant strings. */
void running_kernel_add_strings(struct running_kernel *kernel);
/* Gives it the names and processes of the tasks that the kernel has lately traced. */
void running_kernel_add_tasks(struct running_kernel *kernel);

/* Reads /proc/kallsyms, unless it has symbols already. */
void running_kernel_load_symbols(struct running_kernel *kernel);
/* Takes these over, in place of those that it had. */
void running_kernel_set_symbols(struct running_kernel *kernel, struct symbols *symbols);
/* Reads the symbols again if a module has come or gone, and keeps those of the gone. */
void running_kernel_follow_modules(struct running_kernel *kernel);
/* The kernel's own BTF or a module's, or NULL. */
const struct btf *running_kernel_btf(void *owner, const char *module);
