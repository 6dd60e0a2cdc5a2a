/* Finds the format of the input files, and keeps them open for its source. */
#include "import/importer.h"

#include "import/inputs.h"
#include "import/unknown_formats.h"

REGISTRY(importers);

/* Stands in front of the format's own source. */
struct import {
	struct source source;
	struct source_ops ops;
	struct source *inner;
	struct import_options options;
	struct inputs inputs;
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

		if (input_is_refused(in))
			return error_set(err, "%s: %s", in->name, in->failure.text);
		if (in->failure.text[0])
			trace_damaged(source->trace, "%s: %s", in->name, in->failure.text);
	}
	return result;
}

static void import_destroy(struct import *import)
{
	if (import->inner)
		source_close(import->inner);
	inputs_free(&import->inputs);
	free(import);
}
DEFINE_AUTO(import_destroy, struct import)

static void import_close(struct source *source)
{
	import_destroy(CONTAINER_OF(source, struct import, source));
}

static void import_keep(struct source *source)
{
	import_inner(source)->ops->keep(import_inner(source));
}

static const struct source_ops import_ops = {
	.declare = import_declare,
	.start = import_start,
	.next = import_next,
	.close = import_close,
};

const struct importer *importer_recognising(struct input *in)
{
	REGISTRY_EACH(struct importer, importer, importers)
		if (!importer->is_text && importer->recognises(in))
			return importer;
	REGISTRY_EACH(struct importer, importer, importers)
		if (importer->is_text && importer->recognises(in))
			return importer;
	return NULL;
}

static const struct importer *choose_importer(const struct import *import, struct error *err)
{
	const struct importer *chosen = NULL;
	struct input *first = NULL, *largest = import->inputs.items[0];

	for (size_t i = 0; i < import->inputs.count; i++) {
		struct input *in = import->inputs.items[i];
		const struct importer *importer = importer_recognising(in);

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
	import->ops = import_ops;
	import->source = (struct source){ .ops = &import->ops, .trace = trace };
	import->options = *options;
	trace->info.format = importer->name;
	for (size_t i = 0; i < import->inputs.count; i++)
		trace->info.bytes += import->inputs.items[i]->size;
	import->inner = importer->open(trace, import->inputs.items, import->inputs.count,
				       &import->options, err);
	if (!import->inner)
		return -1;
	if (import->inner->ops->keep)
		import->ops.keep = import_keep;
	return 0;
}

struct source *import_open(struct trace *trace, const struct words *paths,
			   const struct import_options *options, struct error *err)
{
	AUTO(import_destroy) struct import *import = NEW(struct import);

	for (size_t i = 0; i < paths->count; i++)
		if (inputs_add_path(&import->inputs, paths->items[i], err) < 0)
			return NULL;
	return open_inner(import, trace, options, err) < 0 ? NULL : &TAKE(import)->source;
}

struct source *import_open_memory(struct trace *trace, const void *data, size_t size,
				  const struct import_options *options, struct error *err)
{
	AUTO(import_destroy) struct import *import = NEW(struct import);
	struct input *in = input_from_memory(data, size, err);

	if (!in || inputs_add(&import->inputs, in, err) < 0)
		return NULL;
	return open_inner(import, trace, options, err) < 0 ? NULL : &TAKE(import)->source;
}
