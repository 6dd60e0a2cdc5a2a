/* Gathers the input files, finds their format, and keeps them open for its source. */
#include "import/importer.h"

#include <dirent.h>
#include <sys/stat.h>

#include "import/unknown_formats.h"

REGISTRY(importers);

/* Stands in front of the format's own source. */
struct import {
	struct source source;
	struct source *inner;
	struct import_options options;
	VECTOR(struct input *) inputs;
};

struct source *import_inner(struct source *source)
{
	return CONTAINER_OF(source, struct import, source)->inner;
}

static int import_declare(struct source *source, const char *pattern, struct error *err)
{
	return source_declare(import_inner(source), pattern, err);
}

static int import_start(struct source *source, struct error *err)
{
	return source_start(import_inner(source), err);
}

static int import_next(struct source *source, struct batch *batch, struct error *err)
{
	struct import *import = CONTAINER_OF(source, struct import, source);
	int result = import->inner->ops->next(import->inner, batch, err);

	for (size_t i = 0; !result && i < import->inputs.count; i++) {
		const struct input *in = import->inputs.items[i];

		if (in->failure.text[0])
			trace_damaged(source->trace, "%s: %s", in->name, in->failure.text);
	}
	return result;
}

static void import_destroy(struct import *import)
{
	if (import->inner)
		source_close(import->inner);
	for (size_t i = 0; i < import->inputs.count; i++)
		input_close(import->inputs.items[i]);
	VECTOR_FREE(import->inputs);
	free(import);
}
DEFINE_AUTO(import_destroy, struct import)

static void import_close(struct source *source)
{
	import_destroy(CONTAINER_OF(source, struct import, source));
}

static const struct source_ops import_ops = {
	.declare = import_declare,
	.start = import_start,
	.next = import_next,
	.close = import_close,
};

static const struct importer *recognise(struct input *in)
{
	REGISTRY_EACH(struct importer, importer, importers)
		if (importer->recognises(in))
			return importer;
	return NULL;
}

static int add_file(struct import *import, const char *path, struct error *err)
{
	struct input *in = input_open(path, err);

	if (!in)
		return -1;
	*VECTOR_ADD(import->inputs) = in;
	return 0;
}

/* Notes, scripts and results lie beside a recording's files; known kinds of those are passed over.
 */
static int add_entry(struct import *import, const char *folder, const char *name, struct error *err)
{
	AUTO(free) char *path = memory_format("%s/%s", folder, name);
	size_t length = strlen(name);
	struct stat status;

	if (name[0] == '.' || (length > 4 && !strcmp(name + length - 4, ".old")) ||
	    stat(path, &status) < 0 || !S_ISREG(status.st_mode))
		return 0;
	if (add_file(import, path, err) < 0)
		return -1;
	struct input *in = import->inputs.items[import->inputs.count - 1];

	if (!recognise(in) && unknown_format_kind(in))
		input_close(import->inputs.items[--import->inputs.count]);
	return 0;
}

static int add_path(struct import *import, const char *path, struct error *err)
{
	size_t before = import->inputs.count;
	struct dirent **entries;
	struct stat status;
	int result = 0;

	if (!strcmp(path, "-") || stat(path, &status) < 0 || !S_ISDIR(status.st_mode))
		return add_file(import, path, err);
	int count = scandir(path, &entries, NULL, versionsort);

	if (count < 0)
		return error_errno(err, "cannot read the folder %s", path);
	for (int i = 0; i < count; i++) {
		if (!result)
			result = add_entry(import, path, entries[i]->d_name, err);
		free(entries[i]);
	}
	free(entries);
	if (!result && import->inputs.count == before)
		return error_set(err, "the folder %s holds no trace", path);
	return result;
}

static const struct importer *choose_importer(const struct import *import, struct error *err)
{
	const struct importer *chosen = NULL;
	struct input *first = NULL, *largest = import->inputs.items[0];

	for (size_t i = 0; i < import->inputs.count; i++) {
		struct input *in = import->inputs.items[i];
		const struct importer *importer = recognise(in);

		if (importer && chosen && importer != chosen) {
			error_set(err, "%s (%s) and %s (%s) are not one recording", first->name,
				  chosen->name, in->name, importer->name);
			return NULL;
		}
		if (importer && !chosen) {
			chosen = importer;
			first = in;
		}
		largest = in->size > largest->size ? in : largest;
	}
	REGISTRY_EACH(struct importer, importer, importers)
		if (!chosen && importer->recognises_damaged && !unknown_format_kind(largest) &&
		    importer->recognises_damaged(largest))
			chosen = importer;
	if (!chosen)
		unknown_format_refuse(largest, err);
	return chosen;
}

static int open_inner(struct import *import, struct trace *trace,
		      const struct import_options *options, struct error *err)
{
	const struct importer *importer = choose_importer(import, err);

	if (!importer)
		return -1;
	import->source = (struct source){ .ops = &import_ops, .trace = trace };
	import->options = *options;
	trace->info.format = importer->name;
	for (size_t i = 0; i < import->inputs.count; i++)
		trace->info.bytes += import->inputs.items[i]->size;
	import->inner = importer->open(trace, import->inputs.items, import->inputs.count,
				       &import->options, err);
	return import->inner ? 0 : -1;
}

struct source *import_open(struct trace *trace, const struct words *paths,
			   const struct import_options *options, struct error *err)
{
	AUTO(import_destroy) struct import *import = NEW(struct import);

	for (size_t i = 0; i < paths->count; i++)
		if (add_path(import, paths->items[i], err) < 0)
			return NULL;
	return open_inner(import, trace, options, err) < 0 ? NULL : &TAKE(import)->source;
}

struct source *import_open_memory(struct trace *trace, const void *data, size_t size,
				  const struct import_options *options, struct error *err)
{
	AUTO(import_destroy) struct import *import = NEW(struct import);
	struct input *in = input_from_memory(data, size, err);

	if (!in)
		return NULL;
	*VECTOR_ADD(import->inputs) = in;
	return open_inner(import, trace, options, err) < 0 ? NULL : &TAKE(import)->source;
}
