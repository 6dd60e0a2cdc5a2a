/* Opens files as a source, whatever their format. Formats are recognised by content. */
#pragma once

#include "base/input.h"
#include "base/registry.h"
#include "event/source.h"

struct import_options {
	const char *instance; /* which trace buffer, where a file has several; or NULL */
	bool raw;             /* keep the file's own names and fields */
};

struct importer {
	const char *name; /* becomes trace.info.format */
	/* Peeks, and consumes nothing. Of a set, one file that is recognised is enough. */
	bool (*recognises)(struct input *in);
	/* Optional: a second look, when no format has recognised any of the files. */
	bool (*recognises_damaged)(struct input *in);
	/*
	 * Gets all the files, in no particular order, empty ones included, and refuses those that
	 * don't belong together. The inputs, their array and the options outlive the source.
	 */
	struct source *(*open)(struct trace *trace, struct input *const *inputs, size_t count,
			       const struct import_options *options, struct error *err);
	bool one_file; /* so whatever lies beside it in a folder is no part of it */
	bool is_text;  /* so it is tried last, and gives way to a binary file beside it */
};

/* Each format does REGISTER(importers, its_importer). */

/* NULL if no format recognises it. */
const struct importer *importer_recognising(struct input *in);

/* A folder or an archive stands for the files in it, and "-" for standard input. */
struct source *import_open(struct trace *trace, const struct words *paths,
			   const struct import_options *options, struct error *err);
/* The format's own source, behind one that import_open returned. */
struct source *import_inner(struct source *source);
/* Like import_open, for bytes in memory. */
struct source *import_open_memory(struct trace *trace, const void *data, size_t size,
				  const struct import_options *options, struct error *err);
