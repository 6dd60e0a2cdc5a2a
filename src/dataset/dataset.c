/*
 * Keeps a trace where it can be opened again, and lists its tables. Another tracer's files are
 * copied too: only reading them through tells their tables, and their tasks might be numbered
 * differently under each subscription, which would spoil joins.
 */
#include "dataset/dataset.h"

#include <ctype.h>
#include <stdio.h>
#include <strings.h>
#include <xxhash.h>

#include "base/input.h"
#include "dataset/catalog.h"
#include "dataset/pass.h"
#include "store/writer.h"

static int open_spool(struct dataset *dataset, struct error *err)
{
	int fd = temporary_file(err);

	if (fd < 0)
		return -1;
	dataset->spool = NEW(struct output);
	dataset->spool->fd = fd;
	dataset->spool->name = memory_copy_string("the trace's temporary copy");
	snprintf(dataset->spool_path, sizeof(dataset->spool_path), "/proc/self/fd/%d", fd);
	*VECTOR_ADD(dataset->paths) = dataset->spool_path;
	return 0;
}

static int read_through(struct dataset *dataset, struct pipeline *pipeline,
			struct ktr_writer *writer, struct error *err)
{
	struct trace *trace = dataset->trace;
	bool counted = trace->info.surveyed;
	struct batch *batch;
	int more;

	pipeline_keep_all(pipeline);
	while ((more = pipeline_next(pipeline, &batch, err)) > 0) {
		if (!trace->info.live && dataset->stop && *dataset->stop)
			return error_set(err, "interrupted");
		for (uint32_t i = 0; !counted && i < batch->first_result; i++)
			trace_type(trace, batch->type[i])->total++;
		if (ktr_writer_add(writer, batch, err) < 0)
			return -1;
	}
	return more;
}

/*
 * Of a recorder's folder, which may hold days, the copy needs only the window and what is paired
 * with it. The other filters are left to the passes.
 */
static struct selection worth_copying(const struct dataset *dataset)
{
	const struct selection *selection = dataset->selection;

	if (!dataset->trace->info.growing && !dataset->trace->info.pauses.count)
		return (struct selection){ 0 };
	return (struct selection){ .pids = selection->pids,
				   .descendants = selection->descendants,
				   .since_ns = selection->since_ns,
				   .until_ns = selection->until_ns,
				   .since_wall = selection->since_wall,
				   .until_wall = selection->until_wall };
}

static int spool(struct dataset *dataset, const struct dataset_input *input, struct error *err)
{
	const struct selection selection = worth_copying(dataset);
	AUTO(pipeline_destroy) struct pipeline *own = NULL;

	if (!input->pipeline) {
		own = pipeline_create(input->source, &selection, err);
		if (!own)
			return -1;
		pipeline_want_matching(own, NULL);
	}
	for (type_id id = 0; own && selection_has_window(&selection) && id < BUILTIN_TYPES; id++)
		pipeline_want(own, id, ALL_FIELDS);
	if (open_spool(dataset, err) < 0)
		return -1;
	AUTO(ktr_writer_destroy)
	struct ktr_writer *writer = ktr_writer_create(dataset->trace, dataset->spool);

	if (read_through(dataset, own ? own : input->pipeline, writer, err) < 0 ||
	    ktr_writer_finish(writer, err) < 0)
		return -1;
	return output_finish(dataset->spool, err);
}

char *dataset_table_name(const struct event_type *type)
{
	AUTO_VALUE(buffer_free) struct buffer name = { 0 };

	/* SQLite keeps these to itself. */
	if (!strncasecmp(type->name, "sqlite", 6) || !strncasecmp(type->name, "pragma", 6))
		buffer_add_string(&name, "event_");
	for (const char *at = type->name; *at; at++) {
		if (*at == ':' || *at == '.')
			buffer_add_repeated(&name, '_', *at == ':' ? 2 : 1);
		else
			buffer_add_char(&name, *at);
	}
	return db_name(buffer_string(&name));
}

/* Returns false if the name was taken already. */
static bool claim_name(struct map *taken, const char *name)
{
	char lower[DB_NAME_MAX];
	size_t length = strnlen(name, sizeof(lower));

	for (size_t i = 0; i < length; i++)
		lower[i] = (char)tolower((uint8_t)name[i]);
	return !(*map_at(taken, XXH3_64bits(lower, length), 0))++;
}

static struct data_table *add_table(struct dataset *dataset, char *name, enum table_content content)
{
	struct data_table *table = VECTOR_ADD(dataset->tables);

	table->schema.name = name;
	table->content = content;
	for (int key = 0; content <= CONTENT_EVENTS && key < COMMON_KEYS; key++)
		db_table_add(&table->schema, common_keys[key].name,
			     db_type_of(common_keys[key].kind),
			     key == KEY_TIME || key == KEY_EVENT);
	return table;
}

static void add_last_keys(struct data_table *table)
{
	for (int key = COMMON_KEYS; key < ALL_KEYS; key++) {
		const char *name = common_keys[key].name;
		bool taken = db_table_column(&table->schema, name) >= 0;
		AUTO(free) char *column = memory_format("%s%s", taken ? "task_" : "", name);

		db_table_add(&table->schema, column, DB_TEXT, false);
	}
}

static void add_type_table(struct dataset *dataset, const struct event_type *type,
			   struct map *taken)
{
	char *name = dataset_table_name(type);

	while (!claim_name(taken, name)) {
		AUTO(free) char *numbered = memory_format("%s_%u", name, type->id);

		free(name);
		name = db_name(numbered);
	}
	struct data_table *table = add_table(dataset, name, CONTENT_TYPE);

	table->type = type;
	table->rows_guess = (type->origin ? type->origin : type)->total;
	for (unsigned i = 0; i < type->field_count; i++)
		db_table_add(&table->schema, type->fields[i].name, db_type_of(type->fields[i].kind),
			     false);
	add_last_keys(table);
}

static void list_tables(struct dataset *dataset)
{
	AUTO_VALUE(map_free) struct map taken = { 0 };
	const struct trace *trace = dataset->trace;

	claim_name(&taken, "events");
	claim_name(&taken, "tasks");
	claim_name(&taken, "trace_info");
	for (size_t id = 0; id < trace->types.count; id++) {
		add_type_table(dataset, trace->types.items[id], &taken);
		if (!trace->types.items[id]->origin && id != EVENT_TRACE_LOST)
			dataset->events += trace->types.items[id]->total;
	}
	struct data_table *events =
		add_table(dataset, memory_copy_string("events"), CONTENT_EVENTS);

	events->rows_guess = dataset->events;
	add_last_keys(events);
	catalog_describe(add_table(dataset, memory_copy_string("tasks"), CONTENT_TASKS));
	catalog_describe(add_table(dataset, memory_copy_string("trace_info"), CONTENT_INFO));
}

/* Which gaps touch a window shows only in reading, and a query may read little or nothing. */
static int count_gaps(struct dataset *dataset, struct error *err)
{
	AUTO(pass_close) struct pass *pass = pass_open(dataset, TIME_MIN, TIME_MAX, err);
	struct batch *batch;
	int more = pass ? 1 : -1;

	/* It asks for nothing, so it cannot tell what the filters miss. */
	dataset->explained = true;
	while (more > 0)
		more = pass_next(pass, &batch, err);
	dataset->explained = false;
	return more;
}

struct dataset *dataset_open(const struct dataset_input *input, struct error *err)
{
	AUTO(dataset_close) struct dataset *dataset = NEW(struct dataset);

	dataset->trace = input->source->trace;
	dataset->selection = input->selection;
	dataset->stop = input->stop;
	if (input->paths && dataset->trace->info.surveyed && !dataset->trace->info.growing) {
		for (size_t i = 0; i < input->paths->count; i++)
			*VECTOR_ADD(dataset->paths) = input->paths->items[i];
	} else if (spool(dataset, input, err) < 0) {
		return NULL;
	}
	list_tables(dataset);
	if (dataset->trace->info.window.kept && dataset->trace->info.gaps &&
	    count_gaps(dataset, err) < 0)
		return NULL;
	return TAKE(dataset);
}

void dataset_close(struct dataset *dataset)
{
	for (size_t i = 0; i < dataset->tables.count; i++)
		db_table_free(&dataset->tables.items[i].schema);
	VECTOR_FREE(dataset->tables);
	words_free(&dataset->paths);
	if (dataset->catalog)
		catalog_destroy(dataset->catalog);
	if (dataset->spool)
		output_close(dataset->spool);
	free(dataset);
}
