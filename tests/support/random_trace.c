/* Makes random events, and describes events as text. */
#include "support/random_trace.h"

#include <stdio.h>

#include "event/stack.h"
#include "import/importer.h"
#include "render/event_lines.h"
#include "stages/pipeline.h"

uint64_t random_next(uint64_t *state)
{
	uint64_t mixed = *state += UINT64_C(0x9e3779b97f4a7c15);

	mixed = (mixed ^ mixed >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
	mixed = (mixed ^ mixed >> 27) * UINT64_C(0x94d049bb133111eb);
	return mixed ^ mixed >> 31;
}

static void define_type(struct trace *trace, uint64_t *state)
{
	struct field fields[FIELDS_MAX];
	char names[FIELDS_MAX][8], name[32];
	size_t count = random_next(state) % 4 ? random_next(state) % 8 : FIELDS_MAX - 1;
	struct error err;

	for (size_t i = 0; i < count; i++) {
		snprintf(names[i], sizeof(names[i]), "f%zu", i);
		fields[i] = (struct field){ names[i], random_next(state) % FIELD_KINDS,
					    random_next(state) % 4 };
	}
	snprintf(name, sizeof(name), "random:type%zu", trace->types.count);
	trace_define(trace, name, fields, count, NULL, &err);
}

/* Each field has a habit, so that every prediction gets its turn. */
static uint64_t random_number(uint64_t *state, unsigned habit, uint64_t time, uint64_t task)
{
	uint64_t noise = random_next(state);
	const uint64_t habits[] = { noise,           noise % 100,
				    0 - noise % 100, time << 12,
				    task * 1000003,  noise >> noise % 64,
				    BIT(63),         0 };

	return habits[habit % ARRAY_COUNT(habits)];
}

static string_id random_stack(struct trace *trace, uint64_t noise)
{
	static const char *const names[] = { "", "main", "two\nlines", "libc.so.6", "a.c" };
	stack_frame_id frames[4];
	size_t count = noise % 5;

	for (size_t i = 0; i < count; i++) {
		uint64_t part = noise >> 8 * (i + 1);
		struct stack_frame frame = { .address = part % 3 * (UINT64_MAX / 2),
					     .name = trace_name(trace, names[part % 5]),
					     .module = trace_name(trace, names[part % 4]),
					     .file = trace_name(trace, names[part % 2 * 4]),
					     .line = part % 7 };

		frames[i] = stack_frame_add(trace, &frame);
	}
	return stack_add(trace, frames, count, noise % 7 == 1);
}

static void fill_row(struct batch *batch, struct row row, const struct event_type *type,
		     uint64_t *state, uint64_t task)
{
	for (unsigned i = 0; i < type->field_count; i++) {
		enum field_kind kind = type->fields[i].kind;
		uint64_t value = random_number(state, type->id + i,
					       (uint64_t)batch->time[batch->count - 1], task);
		size_t length = value % 9;

		if (type->fields[i].flags & FIELD_DERIVED || (i % 2 && random_next(state) % 3 == 0))
			continue;
		if (kind == FIELD_STACK)
			value = random_stack(batch->trace, value);
		else if (kind_is_name(kind))
			value = names_add(&batch->trace->names, (const char *)&value, length);
		if (kind_is_blob(kind))
			value = batch_add_blob(batch, &value, length);
		row_set(row, i, value);
	}
}

void random_events(struct batch *batch, uint64_t *state, int64_t *time, uint32_t count)
{
	struct trace *trace = batch->trace;

	while (count) {
		if (random_next(state) % 500 == 0 && trace->types.count < BUILTIN_TYPES + 20)
			define_type(trace, state);
		const struct event_type *type =
			trace->types.items[random_next(state) % trace->types.count];
		uint64_t task = random_next(state) % 5, noise = random_next(state);
		task_info_id task_info =
			task ? trace_add_task_info(trace, task, 7, (int32_t)(INT32_MAX - task),
						   trace_name(trace, noise % 2 ? "one" : "two"))
			     : TASK_INFO_NONE;

		if (type->origin)
			continue;
		/* A few events are late. */
		*time += noise % 50 ? (int64_t)(noise >> (24 + noise % 40)) : -1000;
		fill_row(batch,
			 batch_add(batch, type->id, *time, noise % 7 ? noise % 3 : CPU_UNKNOWN,
				   task_info),
			 type, state, task);
		count--;
	}
	batch->first_result = batch->count;
}

void describe_events(struct buffer *out, const struct batch *batch)
{
	const struct style style = { .trace = batch->trace, .format = FORMAT_JSON };
	AUTO(event_lines_destroy) struct event_lines *lines = event_lines_create(&style);
	string_id file = trace_name(batch->trace, "file");

	for (uint32_t i = 0; i < batch->count; i++)
		if (batch->type[i] != EVENT_TRACE_LOST ||
		    row_get(batch_row(batch, i), LOST_SOURCE) != file)
			event_lines_add(lines, out, batch, i, i + 1);
}

int describe_file(struct buffer *out, const void *data, size_t size)
{
	AUTO(trace_destroy) struct trace *trace = trace_create();
	struct error err;
	AUTO(source_close)
	struct source *source =
		import_open_memory(trace, data, size, &(struct import_options){ 0 }, &err);
	struct batch *batch;
	int more;

	out->size = 0;
	if (!source)
		return 1;
	AUTO(pipeline_destroy) struct pipeline *pipeline = pipeline_create(source, NULL, &err);

	pipeline_want_matching(pipeline, NULL);
	while ((more = pipeline_next(pipeline, &batch, &err)) > 0)
		describe_events(out, batch);
	return more < 0 ? 1 : trace->info.damaged ? 3 : 0;
}
