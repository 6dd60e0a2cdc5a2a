/*
 * Formats events. All that depends only on a task, a type or a field's name is formatted once,
 * into a pool of snippets, so that a line is a few block copies and its numbers.
 */
#include "render/event_lines.h"

#include "base/digits.h"
#include "base/escape.h"
#include "base/units.h"
#include "event/keys.h"

#define COPY_STEP 32
#define COMM_WIDTH 15
#define IDS_WIDTH 15
#define EVENT_WIDTH 16

struct snippet {
	uint32_t offset, length;
};

/* What a line says of its task: before the event, and at its end. */
struct task_snippets {
	struct snippet start, end;
};

struct type_plan {
	unsigned field_count;
	struct snippet name, labels[FIELDS_MAX];
	uint8_t kinds[FIELDS_MAX];
	uint64_t shown, nullable;
	uint64_t decimal; /* the fields whose small values are plain numbers in text */
	size_t room;      /* for a line, not counting its texts */
	/* For CSV: the field in each column, plus 1; and those that have no column. */
	uint8_t *csv_fields;
	uint64_t csv_others;
};

struct event_lines {
	struct style style;
	struct buffer pool;
	VECTOR(struct task_snippets) task_infos;
	VECTOR(struct type_plan *) plans;
	struct buffer others;
	VECTOR(char *) csv_keys;
	size_t csv_before_other;                   /* how many of them precede the column `other` */
	VECTOR(const struct field *) csv_appended; /* announced, and without a column so far */
	/* The whole seconds of the last time in text, which rarely change. */
	int64_t second_start;
	size_t second_length;
	char second[NUMBER_ROOM];
};

/* The ids of task_infos are about to be used again, so all snippets are made anew. */
static void forget_snippets(void *context)
{
	struct event_lines *lines = context;

	lines->pool.size = lines->task_infos.count = 0;
	for (size_t i = 0; i < lines->plans.count; i++)
		if (lines->plans.items[i])
			lines->plans.items[i]->field_count = 0;
}

struct event_lines *event_lines_create(const struct style *style)
{
	struct event_lines *lines = NEW(struct event_lines);

	lines->style = *style;
	trace_add_holder((struct trace *)style->trace, forget_snippets, lines);
	return lines;
}

void event_lines_destroy(struct event_lines *lines)
{
	trace_drop_holder((struct trace *)lines->style.trace, lines);
	for (size_t i = 0; i < lines->plans.count; i++) {
		if (lines->plans.items[i])
			free(lines->plans.items[i]->csv_fields);
		free(lines->plans.items[i]);
	}
	for (size_t i = 0; i < lines->csv_keys.count; i++)
		free(lines->csv_keys.items[i]);
	VECTOR_FREE(lines->plans);
	VECTOR_FREE(lines->task_infos);
	VECTOR_FREE(lines->csv_keys);
	VECTOR_FREE(lines->csv_appended);
	buffer_free(&lines->pool);
	buffer_free(&lines->others);
	free(lines);
}

static struct snippet end_snippet(struct event_lines *lines, size_t start)
{
	buffer_reserve(&lines->pool, COPY_STEP);
	return (struct snippet){ (uint32_t)start, (uint32_t)(lines->pool.size - start) };
}

static inline char *put_snippet(char *at, const char *pool, struct snippet snippet)
{
	size_t done = 0;

	do {
		memcpy(at + done, pool + snippet.offset + done, COPY_STEP);
		done += COPY_STEP;
	} while (done < snippet.length);
	return at + snippet.length;
}

static void pad(struct buffer *out, size_t start, size_t width)
{
	size_t used = text_width(buffer_string(out) + start, out->size - start);

	buffer_add_repeated(out, ' ', width - MIN(width, used));
}

static void add_task_info_text(struct event_lines *lines, const struct task_info *task_info)
{
	const struct string *comm = trace_string(lines->style.trace, task_info->comm);
	struct buffer *pool = &lines->pool;

	buffer_add_char(pool, ' ');
	size_t start = pool->size;

	if (task_info->comm)
		escape_word(pool, comm->text, comm->length);
	else
		buffer_add_char(pool, '-');
	pad(pool, start, COMM_WIDTH);
	buffer_add_char(pool, ' ');
	start = pool->size;
	if (task_info->pid != ID_UNKNOWN && task_info->pid != task_info->tid)
		buffer_printf(pool, "%d/", task_info->pid);
	if (task_info->tid != ID_UNKNOWN)
		buffer_printf(pool, "%d", task_info->tid);
	else
		buffer_add_char(pool, '-');
	pad(pool, start, IDS_WIDTH);
	buffer_add_char(pool, ' ');
}

static void add_container_text(struct event_lines *lines, const struct task_info *task_info)
{
	const struct string *name = trace_string(lines->style.trace, task_info->container);

	if (!task_info->container)
		return;
	add_colour(&lines->pool, &lines->style, COLOUR_DIM);
	buffer_add_string(&lines->pool, " container=");
	escape_word(&lines->pool, name->text, name->length);
	add_colour(&lines->pool, &lines->style, COLOUR_RESET);
}

static void add_keys(struct event_lines *lines, const struct batch *batch, uint32_t event,
		     enum common_key first, enum common_key last)
{
	bool json = lines->style.format == FORMAT_JSON;

	for (enum common_key key = first; key <= last; key++) {
		uint64_t value;

		buffer_add_char(&lines->pool, ',');
		if (json)
			buffer_printf(&lines->pool, "\"%s\":", common_keys[key].name);
		if (common_key_get(batch, event, key, &value))
			add_value(&lines->pool, &lines->style, batch, &common_keys[key], value);
		else if (json)
			buffer_add_string(&lines->pool, "null");
	}
}

static struct task_snippets task_snippets(struct event_lines *lines, const struct batch *batch,
					  uint32_t event)
{
	struct task_snippets *snippets = VECTOR_AT(lines->task_infos, batch->task_info[event]);
	const struct task_info *task_info = trace_task_info(batch->trace, batch->task_info[event]);
	size_t start = lines->pool.size;

	if (LIKELY(snippets->start.length))
		return *snippets;
	if (lines->style.format == FORMAT_TEXT)
		add_task_info_text(lines, task_info);
	else
		add_keys(lines, batch, event, KEY_TASK, KEY_COMM);
	snippets->start = end_snippet(lines, start);
	start = lines->pool.size;
	if (lines->style.format == FORMAT_TEXT)
		add_container_text(lines, task_info);
	else
		add_keys(lines, batch, event, KEY_CGROUP, KEY_CONTAINER);
	snippets->end = end_snippet(lines, start);
	return *snippets;
}

static void add_snippet(const struct event_lines *lines, struct buffer *out, struct snippet snippet)
{
	char *at = buffer_reserve(out, snippet.length + COPY_STEP);

	buffer_commit(out, put_snippet(at, lines->pool.data, snippet));
}

static struct snippet name_snippet(struct event_lines *lines, const struct event_type *type)
{
	struct buffer *pool = &lines->pool;
	size_t start = pool->size, length = strlen(type->name);

	if (lines->style.format == FORMAT_JSON) {
		buffer_add_string(pool, ",\"event\":");
		escape_json(pool, type->name, length);
		buffer_add_string(pool, ",\"fields\":");
	} else if (lines->style.format == FORMAT_CSV) {
		buffer_add_char(pool, ',');
		escape_csv(pool, type->name, length);
	} else {
		add_colour(pool, &lines->style,
			   type->id == EVENT_TRACE_LOST ? COLOUR_RED : COLOUR_CYAN);
		escape_word(pool, type->name, length);
		add_colour(pool, &lines->style, COLOUR_RESET);
		buffer_add_repeated(pool, ' ', EVENT_WIDTH - MIN(EVENT_WIDTH, length));
	}
	return end_snippet(lines, start);
}

/* CSV takes JSON's labels, for its last column. */
static struct snippet label_snippet(struct event_lines *lines, const struct field *field)
{
	struct buffer *pool = &lines->pool;
	size_t start = pool->size;

	buffer_add_char(pool, lines->style.format == FORMAT_TEXT ? ' ' : ',');
	if (lines->style.format != FORMAT_TEXT) {
		escape_json(pool, field->name, strlen(field->name));
		buffer_add_char(pool, ':');
	} else if (!(field->flags & FIELD_BARE)) {
		add_colour(pool, &lines->style, COLOUR_DIM);
		escape_word(pool, field->name, strlen(field->name));
		buffer_add_char(pool, '=');
		add_colour(pool, &lines->style, COLOUR_RESET);
	}
	return end_snippet(lines, start);
}

static int csv_find(const struct event_lines *lines, const char *key)
{
	for (size_t i = 0; i < lines->csv_keys.count; i++)
		if (!strcmp(lines->csv_keys.items[i], key))
			return (int)i;
	return -1;
}

/* The number of a field's column in CSV, which is added if `add` is set; or -1. */
static int csv_column(struct event_lines *lines, const struct field *field, bool add)
{
	int common = common_key_find(field->name);
	bool clashes = (common >= 0 && common < COMMON_KEYS) || !strcmp(field->name, "other");
	AUTO(free) char *key = memory_format("%s%s", clashes ? "field_" : "", field->name);
	int column = csv_find(lines, key);

	if (column >= 0 || !add)
		return column;
	*VECTOR_ADD(lines->csv_keys) = TAKE(key);
	return (int)lines->csv_keys.count - 1;
}

static void make_plan(struct event_lines *lines, const struct event_type *type,
		      struct type_plan *plan)
{
	free(plan->csv_fields);
	*plan = (struct type_plan){ .field_count = type->field_count };
	plan->csv_fields = NEW_ARRAY(uint8_t, lines->csv_keys.count);
	plan->name = name_snippet(lines, type);
	plan->room = plan->name.length + 2 * COPY_STEP;
	for (unsigned i = 0; i < type->field_count; i++) {
		const struct field *field = &type->fields[i];
		bool quiet = field->flags & FIELD_QUIET && lines->style.format == FORMAT_TEXT;
		int column = csv_column(lines, field, false);

		plan->labels[i] = label_snippet(lines, field);
		plan->room += plan->labels[i].length + NUMBER_ROOM;
		plan->kinds[i] = (uint8_t)field->kind;
		if (field->kind == FIELD_INT || field->kind == FIELD_UINT ||
		    field->kind == FIELD_SIZE || field->kind == FIELD_RESULT)
			plan->decimal |= BIT(i);
		plan->shown |= quiet ? 0 : BIT(i);
		if (!(field->flags & FIELD_SPARSE) && lines->style.format == FORMAT_JSON)
			plan->nullable |= BIT(i);
		if (column >= 0 && !plan->csv_fields[column])
			plan->csv_fields[column] = (uint8_t)(i + 1);
		else
			plan->csv_others |= BIT(i);
	}
}

static inline const struct type_plan *plan_for(struct event_lines *lines,
					       const struct event_type *type)
{
	struct type_plan **plan = VECTOR_AT(lines->plans, type->id);

	if (UNLIKELY(!*plan))
		*plan = NEW(struct type_plan);
	if (UNLIKELY((*plan)->field_count != type->field_count))
		make_plan(lines, type, *plan);
	return *plan;
}

void event_lines_announce(struct event_lines *lines, const struct event_type *type)
{
	for (unsigned i = 0; i < type->field_count && lines->style.format == FORMAT_CSV; i++) {
		const struct field *field = &type->fields[i];

		if (field->flags & FIELD_DERIVED && !(type->wanted_fields & BIT(i)))
			continue;
		if (field->flags & FIELD_APPENDED)
			*VECTOR_ADD(lines->csv_appended) = field;
		else
			csv_column(lines, field, true);
	}
}

static void add_csv_names(const struct event_lines *lines, struct buffer *out, size_t first,
			  size_t end)
{
	for (size_t i = first; i < end; i++) {
		buffer_add_char(out, ',');
		escape_csv(out, lines->csv_keys.items[i], strlen(lines->csv_keys.items[i]));
	}
}

void event_lines_heading(struct event_lines *lines, struct buffer *out)
{
	if (lines->style.format != FORMAT_CSV)
		return;
	size_t released = lines->csv_keys.count;

	for (size_t i = 0; i < lines->csv_appended.count; i++)
		csv_column(lines, lines->csv_appended.items[i], true);
	lines->csv_before_other = released ? released : lines->csv_keys.count;
	for (int key = 0; key < COMMON_KEYS; key++)
		buffer_printf(out, "%s%s", key ? "," : "", common_keys[key].name);
	add_csv_names(lines, out, 0, lines->csv_before_other);
	buffer_add_string(out, ",other");
	add_csv_names(lines, out, lines->csv_before_other, lines->csv_keys.count);
	for (int key = COMMON_KEYS; key < ALL_KEYS; key++) {
		const char *name = common_keys[key].name;

		buffer_printf(out, ",%s%s", csv_find(lines, name) < 0 ? "" : "task_", name);
	}
	buffer_add_char(out, '\n');
}

static inline char *put_text_time(struct event_lines *lines, char *at, int64_t time)
{
	uint64_t fraction = (uint64_t)wrapping_sub(time, lines->second_start);

	if (LIKELY(fraction < NS_PER_S && lines->second_length)) {
		memcpy(at, lines->second, COPY_STEP);
		at += lines->second_length;
		*at++ = (char)('0' + fraction / 100000000);
		return put_eight_digits(at, (uint32_t)(fraction % 100000000));
	}
	char *end = put_time(at, &lines->style, time, 4);
	size_t length = (size_t)(end - at) - 9;

	*end = '\0';
	/* A negative time's decimals run backwards. */
	lines->second_length = at[strspn(at, " ")] == '-' ? 0 : length;
	/* The wall clock may step within a second. */
	if (lines->style.time == TIME_WALL && lines->style.trace->info.clock_steps.count)
		lines->second_length = 0;
	lines->second_start = wrapping_sub(time, strtol(at + length, NULL, 10));
	memcpy(lines->second, at, length);
	return end;
}

static inline char *put_text_cpu(char *at, unsigned cpu)
{
	PUT_LITERAL(at, "   -");
	if (cpu < 10)
		at[3] = (char)('0' + cpu);
	return cpu < 10 || cpu == CPU_UNKNOWN ? at + 4 : put_uint(at + 1 + (cpu < 100), cpu);
}

static void add_start(struct event_lines *lines, struct buffer *out, const struct batch *batch,
		      uint32_t event)
{
	struct snippet task_info = task_snippets(lines, batch, event).start;
	char *at = buffer_reserve(out, 2 * NUMBER_ROOM + task_info.length + COPY_STEP);
	unsigned cpu = batch->cpu[event];

	if (lines->style.format == FORMAT_TEXT) {
		at = put_text_cpu(put_text_time(lines, at, batch->time[event]), cpu);
	} else if (lines->style.format == FORMAT_JSON) {
		at = PUT_LITERAL(put_int(PUT_LITERAL(at, "{\"time\":"), batch->time[event]),
				 ",\"cpu\":");
		at = cpu == CPU_UNKNOWN ? PUT_LITERAL(at, "null") : put_uint(at, cpu);
	} else {
		at = PUT_LITERAL(put_int(at, batch->time[event]), ",");
		at = cpu == CPU_UNKNOWN ? at : put_uint(at, cpu);
	}
	buffer_commit(out, put_snippet(at, lines->pool.data, task_info));
}

static void add_fields(const struct event_lines *lines, const struct style *style,
		       struct buffer *out, const struct batch *batch, uint32_t event,
		       const struct type_plan *plan, uint64_t fields)
{
	const struct field *described = trace_type(batch->trace, batch->type[event])->fields;
	struct row row = batch_row(batch, event);
	uint64_t present = row_present(row);

	const char *pool = lines->pool.data;
	char *at = buffer_reserve(out, plan->room);

	EACH_BIT(i, fields & (present | plan->nullable)) {
		enum field_kind kind = described[i].kind;

		at = put_snippet(at, pool, plan->labels[i]);
		if (UNLIKELY(!(present & BIT(i)))) {
			at = PUT_LITERAL(at, "null");
			continue;
		}
		uint64_t value = row_value(row, i);

		if (!kind_is_name(kind) && !kind_is_blob(kind)) {
			at = put_number(at, style, kind, value);
		} else {
			buffer_commit(out, at);
			add_value(out, style, batch, &described[i], value);
			at = buffer_reserve(out, plan->room);
		}
	}
	buffer_commit(out, at);
}

/* Each label begins with a comma, and the first of them becomes the brace. */
static void add_object(const struct event_lines *lines, struct buffer *out,
		       const struct batch *batch, uint32_t event, const struct type_plan *plan,
		       uint64_t fields)
{
	const struct style json = { .trace = batch->trace, .format = FORMAT_JSON };
	size_t start = out->size;

	add_fields(lines, &json, out, batch, event, plan, fields);
	if (out->size == start)
		buffer_add_char(out, ',');
	out->data[start] = '{';
	buffer_add_char(out, '}');
}

static void add_csv_cells(struct event_lines *lines, struct buffer *out, const struct batch *batch,
			  uint32_t event, size_t first, size_t end)
{
	const struct event_type *type = trace_type(batch->trace, batch->type[event]);
	const struct type_plan *plan = lines->plans.items[type->id];
	struct row row = batch_row(batch, event);

	for (size_t column = first; column < end; column++) {
		unsigned field = plan->csv_fields[column];

		buffer_add_char(out, ',');
		if (field && row_has(row, field - 1))
			add_value(out, &lines->style, batch, &type->fields[field - 1],
				  row_value(row, field - 1));
	}
}

static void add_csv_fields(struct event_lines *lines, struct buffer *out, const struct batch *batch,
			   uint32_t event, const struct type_plan *plan)
{
	add_csv_cells(lines, out, batch, event, 0, lines->csv_before_other);
	buffer_add_char(out, ',');
	if (row_present(batch_row(batch, event)) & plan->csv_others) {
		lines->others.size = 0;
		add_object(lines, &lines->others, batch, event, plan, plan->csv_others);
		escape_csv_json(out, lines->others.data, lines->others.size);
	}
	add_csv_cells(lines, out, batch, event, lines->csv_before_other, lines->csv_keys.count);
}

/*
 * Text has a path of its own, since it is what people wait for: the line grows through a pointer
 * in a register, and whatever is out of the ordinary goes back to add_fields.
 */
static inline char *put_usual_fields(char *at, const struct event_lines *lines, const char *pool,
				     const struct type_plan *plan, struct row row, uint64_t *fields)
{
	const struct string *names = lines->style.trace->names.all.items;
	uint64_t left = *fields;

	for (; left; left &= left - 1) {
		unsigned i = (unsigned)__builtin_ctzll(left);
		uint64_t value = row_value(row, i);
		enum field_kind kind = plan->kinds[i];

		if (kind == FIELD_HEX) {
			at = put_hex(put_snippet(at, pool, plan->labels[i]), value);
		} else if (plan->decimal & BIT(i) && value < UINT32_MAX) {
			at = put_uint(put_snippet(at, pool, plan->labels[i]), value);
		} else if (kind == FIELD_STRING || kind == FIELD_SYMBOL) {
			struct string name = names[value];

			if (!name.plain || name.length > NUMBER_ROOM - STRING_SLACK)
				break;
			at = put_snippet(at, pool, plan->labels[i]);
			for (size_t done = 0; done < name.length; done += STRING_SLACK)
				memcpy(at + done, name.text + done, STRING_SLACK);
			at += name.length;
		} else if (!kind_is_name(kind) && !kind_is_blob(kind)) {
			at = put_number(put_snippet(at, pool, plan->labels[i]), &lines->style, kind,
					value);
		} else {
			break;
		}
	}
	*fields = left;
	return at;
}

static void add_text_lines(struct event_lines *lines, struct buffer *out, const struct batch *batch,
			   uint32_t first, uint32_t end)
{
	const struct batch in = *batch;
	struct task_snippets task = { 0 };

	for (uint32_t event = first; event < end; event++) {
		const struct type_plan *plan =
			plan_for(lines, trace_type(in.trace, in.type[event]));
		struct row row = batch_row(&in, event);
		uint64_t fields = row_present(row) & plan->shown;

		if (event == first || in.task_info[event] != in.task_info[event - 1])
			task = task_snippets(lines, batch, event);
		const char *pool = lines->pool.data;
		char *at = buffer_reserve(out, 2 * NUMBER_ROOM + task.start.length + plan->room);

		at = put_text_cpu(put_text_time(lines, at, in.time[event]), in.cpu[event]);
		at = put_snippet(put_snippet(at, pool, task.start), pool, plan->name);
		at = put_usual_fields(at, lines, pool, plan, row, &fields);
		if (fields || task.end.length) {
			buffer_commit(out, at);
			add_fields(lines, &lines->style, out, batch, event, plan, fields);
			add_snippet(lines, out, task.end);
			at = buffer_reserve(out, 1);
		}
		*at = '\n';
		buffer_commit(out, at + 1);
	}
}

void event_lines_add(struct event_lines *lines, struct buffer *out, const struct batch *batch,
		     uint32_t first, uint32_t end)
{
	if (lines->style.format == FORMAT_TEXT) {
		add_text_lines(lines, out, batch, first, end);
		return;
	}
	for (uint32_t event = first; event < end; event++) {
		const struct type_plan *plan =
			plan_for(lines, trace_type(batch->trace, batch->type[event]));

		add_start(lines, out, batch, event);
		add_snippet(lines, out, plan->name);
		if (lines->style.format == FORMAT_JSON)
			add_object(lines, out, batch, event, plan, plan->shown);
		else
			add_csv_fields(lines, out, batch, event, plan);
		add_snippet(lines, out, task_snippets(lines, batch, event).end);
		if (lines->style.format == FORMAT_JSON)
			buffer_add_char(out, '}');
		buffer_add_char(out, '\n');
	}
}

void event_lines_add_start(struct event_lines *lines, struct buffer *out, const struct batch *batch,
			   uint32_t event)
{
	add_start(lines, out, batch, event);
}

void event_lines_add_fields(struct event_lines *lines, struct buffer *out,
			    const struct batch *batch, uint32_t event, uint64_t fields)
{
	const struct type_plan *plan =
		plan_for(lines, trace_type(batch->trace, batch->type[event]));

	add_fields(lines, &lines->style, out, batch, event, plan, fields & plan->shown);
}
