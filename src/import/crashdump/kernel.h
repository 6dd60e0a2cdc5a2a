/*
 * What a crashed kernel says about itself. VMCOREINFO locates kallsyms; kallsyms locates BTF and
 * ftrace's lists; BTF gives the layout of everything else. No debug package is needed. Where
 * kallsyms names no variables, they are searched for.
 */
#pragma once

#include "ftrace/kernel_buffers.h"
#include "import/crashdump/image.h"

/* The kernel's variables that are read, in the order of their names in kallsyms.c. */
enum landmark {
	AT_BTF_START,
	AT_BTF_STOP,
	AT_INSTANCES,
	AT_EVENTS,
	AT_SAVED_COMMS,
	AT_MODULES,
	AT_MODULE_BTFS,
	AT_FIRST_TASK,
	AT_UTS_NAMESPACE,
	AT_CPU_COUNT,
	LANDMARKS,
};

struct module_btf {
	char *module;
	struct btf *btf; /* NULL if it has none */
};

struct dead_kernel {
	struct kernel_image *image;
	struct kernel_memory *memory; /* the image's */
	struct trace *trace;
	struct symbols *symbols;
	uint64_t at[LANDMARKS]; /* 0 for one that it lacks */
	struct btf *btf;
	VECTOR(struct module_btf) module_btfs;
	struct kernel_instances instances;
	struct map events; /* by id, the address of a struct trace_event_call */
	uint64_t tracepoint_flag;
	bool said_formats_missing;
};

/* Takes the image over, also on failure. Reads symbols and BTF, and lists the instances. */
struct dead_kernel *dead_kernel_open(struct kernel_image *image, struct trace *trace,
				     struct error *err);
void dead_kernel_close(struct dead_kernel *kernel);
DEFINE_AUTO(dead_kernel_close, struct dead_kernel)

/* The one of this name; for NULL, ktracer's, or else the one that has records. */
const struct kernel_instance *dead_kernel_instance(struct dead_kernel *kernel, const char *name,
						   struct error *err);
/* As kernel_list, for the list at a landmark. A gap in it is damage, and `what` names its entries.
 */
int dead_kernel_list(struct dead_kernel *kernel, enum landmark head, const char *link, size_t limit,
		     const char *what, struct addresses *entries, struct error *err);

/* kallsyms.c: fills `symbols` and `at`. */
int kallsyms_read(struct dead_kernel *kernel, struct error *err);

/* modules.c */
int modules_add_symbols(struct dead_kernel *kernel, struct error *err);
const struct btf *modules_btf(struct dead_kernel *kernel, const char *module);

/* events.c: adds each event's format without its fields, and reads those when they are needed. */
int events_add_formats(struct dead_kernel *kernel, struct ftrace_decoder *decoder,
		       struct error *err);
void events_load_fields(struct dead_kernel *kernel, struct ftrace_format *format);
/* Appends the struct trace_event_file of each event, as one instance has them. */
int events_files(struct dead_kernel *kernel, const struct kernel_instance *instance,
		 struct addresses *files, struct error *err);
/* An empty text if it cannot be read. */
void events_system(struct dead_kernel *kernel, uint64_t call, char *system, size_t size);

/* task_names.c */
int task_names_add(struct dead_kernel *kernel, const struct kernel_instance *instance,
		   struct ftrace_decoder *decoder, struct error *err);
