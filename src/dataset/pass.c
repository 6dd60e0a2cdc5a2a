/* Opens a dataset's files once more. */
#include "dataset/pass.h"

#include "base/digits.h"
#include "import/importer.h"
#include "render/value.h"

/* Defined before the source has its say, types and fields keep the dataset's numbers. */
static int define_types(struct pass *pass, struct error *err)
{
	const struct trace *model = pass->dataset->trace;

	for (size_t id = 0; id < model->types.count; id++) {
		const struct event_type *type = model->types.items[id];

		if (!trace_define(pass->trace, type->name, type->fields, type->field_count, NULL,
				  err))
			return -1;
	}
	return 0;
}

struct pass *pass_open(struct dataset *dataset, int64_t first, int64_t last, struct error *err)
{
	AUTO(pass_close) struct pass *pass = NEW(struct pass);
	const struct trace *model = dataset->trace;

	pass->dataset = dataset;
	pass->trace = trace_create();
	if (define_types(pass, err) < 0)
		return NULL;
	pass->source =
		import_open(pass->trace, &dataset->paths, &(struct import_options){ 0 }, err);
	if (!pass->source)
		return NULL;
	/* Damage inside a chunk shows only when it is read, and is said once. */
	if (!model->info.damaged)
		pass->trace->on_warning = model->on_warning;
	pass->selection = *dataset->selection;
	pass->window = (struct window){ first, saturating_add(last, 1) };
	if (first != TIME_MIN || last != TIME_MAX)
		pass->selection.within = &pass->window;
	pass->pipeline = pipeline_create(pass->source, &pass->selection, err);
	return pass->pipeline ? TAKE(pass) : NULL;
}

void pass_close(struct pass *pass)
{
	if (pass->pipeline)
		pipeline_destroy(pass->pipeline);
	if (pass->source)
		source_close(pass->source);
	trace_destroy(pass->trace);
	VECTOR_FREE(pass->type_names);
	map_free(&pass->device_names);
	free(pass);
}

void pass_want_events(struct pass *pass)
{
	for (size_t id = 0; id < pass->trace->types.count; id++)
		if (!pass->trace->types.items[id]->origin)
			pipeline_want(pass->pipeline, (type_id)id, 0);
}

int pass_next(struct pass *pass, struct batch **batch, struct error *err)
{
	struct trace_info *known = &pass->dataset->trace->info;
	const struct trace_info *seen = &pass->trace->info;

	if (pass->dataset->stop && *pass->dataset->stop)
		return error_set(err, "interrupted");
	int more = pipeline_next(pass->pipeline, batch, err);

	if (!more && !pass->selection.within && !pass->dataset->explained) {
		pass->dataset->explained = true;
		selector_explain_end(pipeline_selector(pass->pipeline));
	}
	known->damaged |= seen->damaged;
	known->late = MAX(known->late, seen->late);
	if (seen->window.gaps >= known->window.gaps) {
		known->window.gaps = seen->window.gaps;
		known->window.gaps_uncounted = seen->window.gaps_uncounted;
		known->window.lost = seen->window.lost;
	}
	known->window.cut_off |= seen->window.cut_off;
	known->gaps = MAX(known->gaps, seen->gaps);
	known->gaps_uncounted = MAX(known->gaps_uncounted, seen->gaps_uncounted);
	known->lost = MAX(known->lost, seen->lost);
	return more;
}

string_id pass_type_name(struct pass *pass, type_id type)
{
	string_id *name = VECTOR_AT(pass->type_names, type);

	if (!*name)
		*name = trace_name(pass->trace, trace_type(pass->trace, type)->name);
	return *name;
}

string_id pass_list_text(struct pass *pass, struct text list)
{
	AUTO_VALUE(buffer_free) struct buffer json = { 0 };

	add_text(&json, &(struct style){ pass->trace, FORMAT_JSON }, FIELD_LIST, list, false);
	return names_add(&pass->trace->names, json.data, json.size);
}

string_id pass_device_name(struct pass *pass, uint64_t device)
{
	uint64_t *name = map_at(&pass->device_names, device, 0);
	char text[2 * DIGITS_ROOM];

	if (!*name) {
		char *end = put_uint(text, device_major(device));

		*end++ = ',';
		end = put_uint(end, device_minor(device));
		*name = names_add(&pass->trace->names, text, (size_t)(end - text));
	}
	return (string_id)*name;
}
