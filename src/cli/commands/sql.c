/* ktrail sql: queries a trace where it lies. */
#include <ctype.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/sql_input.h"
#include "cli/sql_prompt.h"
#include "select/missing.h"

#define SCRIPT_BYTES_MAX (16 << 20)

struct sql_args {
	struct read_options read;
	bool schema;
};

static const struct option_row rows[] = {
	{ "schema", 0, OPTION_FLAG, offsetof(struct sql_args, schema), NULL,
	  "list the tables and their columns" },
	{ 0 },
};

/* A statement has a space in it; so may a file's name, but then the file is there. */
static bool is_query(const char *word)
{
	struct stat status;

	return strpbrk(word, " \t\n(;*") && stat(word, &status) < 0;
}

static bool names_standard_input(const struct words *words)
{
	for (size_t i = 0; i < words->count; i++)
		if (!strcmp(words->items[i], "-"))
			return true;
	return false;
}

static int read_script(struct buffer *script, struct error *err)
{
	AUTO(input_close) struct input *in = input_open("-", err);

	if (!in)
		return -1;
	struct cursor text = input_peek(in, SCRIPT_BYTES_MAX + 1);

	if (cursor_left(&text) > SCRIPT_BYTES_MAX || memchr(text.at, 0, cursor_left(&text)))
		return error_usage(err, "standard input is not SQL of up to 16 MiB (for a trace "
					"from there, use ktrail sql QUERY -)");
	if (!cursor_left(&text))
		return error_usage(err, "sql needs a query (see ktrail sql --help)");
	buffer_add(script, text.at, cursor_left(&text));
	return 0;
}

static size_t word_length(const char *text)
{
	size_t length = 0;

	while (isalnum((uint8_t)text[length]) || text[length] == '_')
		length++;
	return length;
}

static bool has_word(const char *query, const char *word)
{
	for (size_t length; *query; query += MAX(length, 1)) {
		length = word_length(query);
		if (length == strlen(word) && !strncasecmp(query, word, length))
			return true;
	}
	return false;
}

/* A kernel has too many tracepoints to list, so its source defines those that are asked for. */
static int declare_tracepoints(struct source *source, const char *query, struct error *err)
{
	for (size_t length; *query; query += MAX(length, 1)) {
		length = word_length(query);
		const char *split = memmem(query, length, "__", 2);

		if (!split || split == query)
			continue;
		int system = (int)(split - query);
		AUTO(free)
		char *name = memory_format("%.*s:%.*s", system, query, (int)length - system - 2,
					   split + 2);

		if (source_declare(source, name, err) < 0)
			return -1;
	}
	return 0;
}

/* A live query on sched_switch needs no -e. Kernel functions do need their -f. */
static void capture_named_tables(struct reading *reading, const char *query)
{
	for (size_t id = 0; id < reading->trace->types.count; id++) {
		AUTO(free) char *name = dataset_table_name(reading->trace->types.items[id]);

		if ((id < EVENT_FUNC_ENTRY || id >= BUILTIN_TYPES) && has_word(query, name))
			pipeline_want(reading->pipeline, (type_id)id, ALL_FIELDS);
	}
}

/* A result's name, such as `calls`, is as likely to be a column's. */
static bool reads_table(const char *query, const char *name)
{
	AUTO(free) char *from = memory_format("from %s", name);
	AUTO(free) char *join = memory_format("join %s", name);

	return strchr(name, '_') ? has_word(query, name)
				 : has_word(query, from) || has_word(query, join);
}

/* Every event has a table, whether or not it was recorded. */
static void warn_of_empty_tables(struct trace *trace, const char *query)
{
	for (type_id id = 0; id < BUILTIN_TYPES; id++) {
		const struct event_type *type = trace_type(trace, id);
		const struct event_type *source = type->origin ? type->origin : type;
		AUTO(free) char *name = dataset_table_name(type);

		if (!source->total && source->id != EVENT_TRACE_LOST && reads_table(query, name))
			trace_warn(trace,
				   "%s is empty, since no %s events were found; none happened, or "
				   "they were not recorded",
				   name, source->name);
	}
}

static int answer(struct sql_args *args, const char *query, struct error *err)
{
	AUTO(reading_close) struct reading *reading = reading_open(&args->read, err);

	if (!reading || reading_open_output(reading, NULL, err) < 0)
		return -1;
	if (query && declare_tracepoints(reading->source, query, err) < 0)
		return -1;
	if (query && reading->trace->info.live)
		capture_named_tables(reading, query);
	AUTO(dataset_close) struct dataset *dataset = reading_dataset(reading, err);
	AUTO(session_close)
	struct session *session =
		dataset ? session_open(dataset, reading->out, &reading->style, err) : NULL;

	if (!session)
		return -1;
	if (!query && !args->schema)
		missing_warn(reading->trace);
	int result = args->schema ? session_write_schema(session, "*", err)
		     : query      ? session_run(session, query, err)
				  : sql_prompt(session, dataset, err);

	if (result < 0 || output_flush(reading->out, err) < 0)
		return -1;
	if (query && !reading->trace->info.live)
		warn_of_empty_tables(reading->trace, query);
	return reading_finish(reading, err);
}

static int run(void *data, struct error *err)
{
	AUTO_VALUE(buffer_free) struct buffer script = { 0 };
	struct sql_args *args = data;
	const struct words *words = &args->read.operands.words;

	if (args->schema)
		return answer(args, NULL, err);
	if (words->count && is_query(words->items[0])) {
		args->read.own_operands = 1;
		return answer(args, words->items[0], err);
	}
	if (names_standard_input(words) || names_standard_input(&args->read.inputs))
		return error_usage(err, "with the trace on standard input, give the query first");
	if (isatty(STDIN_FILENO))
		return answer(args, NULL, err);
	return read_script(&script, err) < 0 ? -1 : answer(args, buffer_string(&script), err);
}

static const struct command sql_command = {
	.name = "sql",
	.operands = "[QUERY] [INPUT]",
	.about = "ask a trace in SQL; without a query, a prompt",
	.examples =
		"  ktrail sql 'select syscall, count(*), sum(duration) from syscalls group by 1'\n"
		"  ktrail sql 'select device, percentile(q2c, 99) from ios group by 1' disk.ktr\n"
		"  ktrail sql --schema\n",
	.order = 60,
	.groups =
		(const struct option_group[]){
			OUTPUT_OPTIONS, { NULL, rows }, READ_OPTIONS, { 0 } },
	.args_size = sizeof(struct sql_args),
	.run = run,
};
REGISTER(commands, sql_command);
