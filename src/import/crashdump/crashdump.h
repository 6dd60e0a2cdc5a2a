/* What a crash dump offers beyond being an input like any other. */
#pragma once

#include "import/importer.h"

struct kernel_image;

/*
 * Appends the functions that an instance traced, sorted and one a line: those of its function
 * tracer and of its probes. A function tracer without a filter gives the line "*". `instance` may
 * be NULL, as in import_options.
 */
int crashdump_functions(const char *path, const char *instance, struct buffer *names,
			struct error *err);

/* The same two things for memory that is not in a file. Both take the image over. */
int crashdump_image_functions(struct kernel_image *image, const char *instance,
			      struct buffer *names, struct error *err);
struct source *crashdump_image_open(struct kernel_image *image, struct trace *trace,
				    const struct import_options *options, struct error *err);
