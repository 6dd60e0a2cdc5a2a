/*
 * Parses any text as a condition, and evaluates it on events of every type and kind of field.
 * What the condition says that it can match and reads must agree with what it does.
 */
#include "select/where.h"

static const uint64_t numbers[] = { 0, 1, 4096, 1000000000, INT64_MAX, BIT(63), (uint64_t)-2 };
static const char *const texts[] = { "", "read", "/etc/passwd", "a\nb\xff*[", "fsync" };

static void require(bool holds)
{
	if (!holds)
		abort();
}

static void define_every_kind(struct trace *trace)
{
	static const char *const names[FIELD_KINDS] = { "pid", "b", "c", "d", "e", "f", "g", "h",
							"i",   "j", "k", "l", "m", "n", "o", "p" };
	struct field fields[FIELD_KINDS];
	struct error err;

	for (int kind = 0; kind < FIELD_KINDS; kind++)
		fields[kind] = (struct field){ names[kind], kind };
	require(trace_define(trace, "all:kinds", fields, FIELD_KINDS, NULL, &err));
}

/* Sample 0 has no fields, no CPU and no task. */
static struct row add_sample(struct batch *batch, const struct event_type *type, size_t sample)
{
	struct trace *trace = batch->trace;
	task_info_id task_info = trace_add_task_info(trace, 1, 100, 101, trace_name(trace, "dd"));
	struct row row = batch_add(batch, type->id, (int64_t)numbers[sample],
				   sample ? 1 : CPU_UNKNOWN, sample ? task_info : TASK_INFO_NONE);

	for (unsigned i = 0; sample && i < type->field_count; i++) {
		const char *text = texts[(sample + i) % ARRAY_COUNT(texts)];
		enum field_kind kind = type->fields[i].kind;

		row_set(row, i,
			kind_is_name(kind)   ? trace_name(trace, text)
			: kind_is_blob(kind) ? batch_add_blob(batch, text, strlen(text))
					     : numbers[(sample + i) % ARRAY_COUNT(numbers)]);
	}
	return row;
}

static void try_type(struct where *where, struct where *opposite, struct batch *batch,
		     const struct event_type *type)
{
	for (size_t sample = 0; sample < ARRAY_COUNT(numbers); sample++) {
		batch_clear(batch);
		struct row row = add_sample(batch, type, sample);
		bool matches = where_matches(where, batch, 0);

		require(!matches || where_can_match(where, type));
		require(!matches || !opposite || !where_matches(opposite, batch, 0));
		row.rows->present[row.index] &= where_fields(where, type);
		require(matches == where_matches(where, batch, 0));
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const struct source_ops no_ops;
	AUTO(trace_destroy) struct trace *trace = trace_create();
	AUTO(batch_destroy) struct batch *batch = batch_create(trace);
	AUTO(free) char *text = memory_copy_text((const char *)data, size);
	AUTO(free) char *negated = memory_format("not (%s)", text);
	struct source source = { &no_ops, trace };
	struct error err = { 0 };

	define_every_kind(trace);
	trace_set_fact(trace, "device.8,0", "sda");
	trace->info.start = 1000;
	AUTO(where_destroy) struct where *where = where_create(&source, text, &err);

	if (!where) {
		require(err.usage && *err.text);
		return 0;
	}
	AUTO(where_destroy) struct where *opposite = where_create(&source, negated, &err);

	for (size_t id = 0; id < trace->types.count; id++)
		try_type(where, opposite, batch, trace->types.items[id]);
	return 0;
}
