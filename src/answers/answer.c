/* Keeps an answer's rows: finds, merges and sorts them. */
#include "answers/answer.h"

#include <stdarg.h>
#include <stdio.h>

#include "select/subject.h"

#define NOT_A_KEY (COLUMN_SUM | COLUMN_MAX | COLUMN_LABEL | COLUMN_OF_TASK)

REGISTRY(questions);

static const struct column interval_columns[] = {
	{ "start", FIELD_TIME, COLUMN_LABEL | COLUMN_DATA_ONLY },
	{ "end", FIELD_TIME, COLUMN_LABEL | COLUMN_DATA_ONLY },
};

static const struct column cgroup_columns[] = {
	{ "cgroup", FIELD_STRING, COLUMN_OF_TASK | COLUMN_DATA_ONLY | COLUMN_LATE },
	{ "container", FIELD_STRING, COLUMN_OF_TASK | COLUMN_DATA_ONLY | COLUMN_LATE },
};

const struct question *question_find(const char *section)
{
	REGISTRY_EACH(struct question, question, questions)
		if (!strcmp(question->layout.section, section))
			return question;
	return NULL;
}

static void add_columns(struct answer *answer, const struct column *columns, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		if (columns[i].flags & COLUMN_OF_TASK)
			answer->who_mask = UINT32_MAX;
		if (!(columns[i].flags & NOT_A_KEY))
			answer->keys[answer->key_count++] = (uint8_t)answer->layout.count;
		answer->columns[answer->layout.count++] = columns[i];
	}
}

static enum grouping_key grouped_by(const struct answer *answer)
{
	return answer->question->lists ? GROUP_BY_TASK : answer->options.by;
}

static bool is_filled(const struct answer *answer, size_t column)
{
	for (size_t i = 0; i < answer->rows.count; i++)
		if (answer_cell(answer, answer->rows.items[i], column).present)
			return true;
	return false;
}

/* Text shows what the rows are grouped by, and leaves out what that makes null. */
static void choose_text_columns(struct answer *answer)
{
	for (size_t i = 0; i < answer->layout.count; i++) {
		struct column *column = &answer->columns[i];

		if (!(column->flags & (COLUMN_OF_TASK | COLUMN_IF_ANY)))
			continue;
		bool shown = is_filled(answer, i);

		if (column->flags & COLUMN_OF_TASK)
			shown = grouping_shows(grouped_by(answer), column->key, shown);
		column->flags |= COLUMN_DATA_ONLY;
		if (shown)
			column->flags &= ~(unsigned)COLUMN_DATA_ONLY;
	}
}

static void keep_rows(void *context)
{
	const struct answer *answer = context;

	for (size_t i = 0; i < answer->rows.count; i++) {
		const struct answer_row *row = answer->rows.items[i];

		trace_keep_task_info(answer->trace, row->who);
		for (size_t column = 0; column < answer->layout.count; column++)
			if (column_is_text(&answer->columns[column]))
				trace_keep_name(answer->trace, (string_id)row->values[column]);
	}
}

static struct answer *empty_answer(const struct question *question,
				   const struct answer_options *options)
{
	struct answer *answer = NEW(struct answer);

	answer->question = question;
	answer->options = *options;
	answer->trace = options->trace;
	trace_add_holder(answer->trace, keep_rows, answer);
	answer->layout = (struct layout){ question->layout.section, question->layout.title,
					  answer->columns };
	add_columns(answer, question->layout.columns, question->layout.count);
	if (options->interval_ns)
		add_columns(answer, interval_columns, ARRAY_COUNT(interval_columns));
	if (answer->who_mask)
		add_columns(answer, cgroup_columns, ARRAY_COUNT(cgroup_columns));
	choose_text_columns(answer);
	return answer;
}

struct answer *answer_create(const struct question *question, const struct answer_options *options)
{
	struct answer *answer = empty_answer(question, options);

	answer->state = memory_new(1, MAX(question->state_size, 1));
	question->open(answer);
	return answer;
}

static void free_row(struct answer_row *row)
{
	if (row->histogram)
		histogram_free(row->histogram);
	free(row->histogram);
	free(row);
}

void answer_keep_first(struct answer *answer, size_t count)
{
	while (answer->rows.count > count)
		free_row(answer->rows.items[--answer->rows.count]);
}

static void forget_keys(struct answer *answer)
{
	map_free(&answer->by_key);
	memset(answer->recent, 0, sizeof(answer->recent));
}

void answer_clear(struct answer *answer)
{
	answer_keep_first(answer, 0);
	forget_keys(answer);
	answer->bar = 0;
}

void answer_destroy(struct answer *answer)
{
	if (answer->state && answer->question->close)
		answer->question->close(answer);
	trace_drop_holder(answer->trace, answer);
	answer_clear(answer);
	VECTOR_FREE(answer->rows);
	VECTOR_FREE(answer->wanted);
	buffer_free(&answer->notes);
	free(answer->state);
	free(answer);
}

/* The event without which there is none of this type. */
static type_id event_behind(const struct trace *trace, type_id type)
{
	const struct event_type *origin = trace_type(trace, type)->origin;

	if (type == RESULT_CALLS)
		return EVENT_FUNC_RETURN;
	return origin ? origin->id : type;
}

bool answer_want(struct answer *answer, type_id type, uint64_t fields)
{
	const struct answer_options *options = &answer->options;

	if (options->offers &&
	    !options->offers(options->context, event_behind(answer->trace, type)))
		return false;
	if (!answer->wanted.count || answer->wanted.items[answer->wanted.count - 1] != type)
		*VECTOR_ADD(answer->wanted) = type;
	return pipeline_want(options->pipeline, type, fields);
}

void answer_note(struct answer *answer, const char *format, ...)
{
	char line[1024];
	va_list args;

	va_start(args, format);
	vsnprintf(line, sizeof(line), format, args);
	va_end(args);
	buffer_printf(&answer->notes, "%s\n", line);
}

void answer_add_part(struct answer *answer, const struct batch *batch, uint32_t first, uint32_t end)
{
	bool results = first >= batch->first_result;

	if (answer->question->takes_every_batch)
		answer->question->add(answer, batch, first, end);
	for (size_t i = 0; first < end && i < answer->wanted.count; i++) {
		type_id type = answer->wanted.items[i];
		bool is_result = trace_type(answer->trace, type)->origin;

		if (is_result == results && batch_has(batch, type)) {
			answer->question->add(answer, batch, first, end);
			return;
		}
	}
}

void answer_add(struct answer *answer, const struct batch *batch)
{
	answer_add_part(answer, batch, 0, batch->first_result);
	answer_add_part(answer, batch, batch->first_result, batch->count);
}

static struct answer_row *new_row(struct answer *answer, task_info_id who)
{
	struct answer_row *row =
		memory_new(1, sizeof(*row) + answer->layout.count * sizeof(*row->values));

	row->who = who;
	row->serial = answer->next_serial++;
	*VECTOR_ADD(answer->rows) = row;
	return row;
}

/* Where the index + 1 of the row with this identity is, or is to be put. */
static uint64_t *place_of(struct answer *answer, const uint64_t *identity, uint64_t hash)
{
	uint64_t *place, clashes = 0;

	while (*(place = map_at(&answer->by_key, hash, clashes++)))
		if (answer_row_is(answer, answer->rows.items[*place - 1], identity,
				  answer->key_count + 1))
			break;
	return place;
}

struct answer_row *answer_find_row(struct answer *answer, const uint64_t *identity, uint64_t hash)
{
	uint64_t *place = place_of(answer, identity, hash);

	if (*place)
		return answer->rows.items[*place - 1];
	struct answer_row *row = new_row(answer, (task_info_id)identity[0]);

	*place = answer->rows.count;
	row->slice = (uint32_t)(identity[0] >> 32);
	for (size_t i = 0; i < answer->key_count; i++)
		row->values[answer->keys[i]] = identity[i + 1];
	return row;
}

int answer_column(const struct answer *answer, const char *key)
{
	for (size_t i = 0; i < answer->layout.count; i++)
		if (!strcmp(answer->columns[i].key, key))
			return (int)i;
	return -1;
}

struct cell answer_cell(const struct answer *answer, const struct answer_row *row, size_t column)
{
	uint64_t value = row->values[column];

	if (row->nulls & BIT(column) || (!value && answer->columns[column].flags & COLUMN_OPTIONAL))
		return (struct cell){ 0 };
	if (column_is_text(&answer->columns[column]))
		return cell_name(answer->trace, value);
	return cell_number(value);
}

static uint64_t sum_of(const struct answer_row *row, uint64_t columns)
{
	uint64_t sum = 0;

	EACH_BIT(column, columns)
		sum += row->values[column];
	return sum;
}

/* Ascending, with null as the empty text or 0. */
static int compare_step(const struct answer *answer, uint64_t columns,
			const struct answer_row *left, const struct answer_row *right)
{
	const struct column *column = &answer->columns[__builtin_ctzll(columns)];
	uint64_t a = sum_of(left, columns), b = sum_of(right, columns);

	if (a == b)
		return 0;
	if (column_is_text(column))
		return strcmp(trace_string(answer->trace, a)->text,
			      trace_string(answer->trace, b)->text);
	if (column->kind == FIELD_TIME)
		return COMPARE((int64_t)a, (int64_t)b);
	return COMPARE(a, b);
}

struct sorting {
	const struct answer *answer;
	struct order_step steps[ORDER_STEPS_MAX + 2];
};

static int compare_rows(const void *a, const void *b, void *context)
{
	const struct sorting *sorting = context;
	const struct answer_row *left = *(struct answer_row *const *)a;
	const struct answer_row *right = *(struct answer_row *const *)b;

	for (const struct order_step *step = sorting->steps; step->columns; step++) {
		int order = compare_step(sorting->answer, step->columns, left, right);

		if (order)
			return step->direction == DESCENDING ? -order : order;
	}
	return COMPARE(left->serial, right->serial);
}

void answer_sort(struct answer *answer, struct order_step first)
{
	struct sorting sorting = { answer, { first } };

	memcpy(&sorting.steps[1], answer->question->order, sizeof(answer->question->order));
	if (answer->rows.count)
		qsort_r(answer->rows.items, answer->rows.count, sizeof(struct answer_row *),
			compare_rows, &sorting);
}

/* Rows gather until there are twice as many as wanted, and the bar then rises. */
struct answer_row *answer_list(struct answer *answer, task_info_id who)
{
	struct order_step first = answer->question->order[0];
	size_t wanted = MAX(answer->options.listed, 1);

	if (answer->rows.count / 2 >= wanted) {
		answer_sort(answer, first);
		answer_keep_first(answer, wanted);
		answer->bar = sum_of(answer->rows.items[wanted - 1], first.columns);
	}
	return new_row(answer, who);
}

static void set_column(struct answer_row *row, int column, uint64_t value, bool present)
{
	if (column < 0)
		return;
	row->values[column] = present ? value : 0;
	row->nulls &= ~BIT(column);
	if (!present)
		row->nulls |= BIT(column);
}

/* Fills in the columns that say whom each row is of. */
static void name_tasks(struct answer *answer, struct task_groups *groups)
{
	int task = answer_column(answer, "task"), comm = answer_column(answer, "comm");
	int pid = answer_column(answer, "pid"), tid = answer_column(answer, "tid");
	int cgroup = answer_column(answer, "cgroup"),
	    container = answer_column(answer, "container");

	for (size_t i = 0; i < answer->rows.count; i++) {
		struct answer_row *row = answer->rows.items[i];
		struct task_info group = answer->question->lists
						 ? task_groups_describe(groups, row->who)
						 : task_groups_as_of_last(groups, row->who);

		if (tid < 0)
			group.pid = subject_pid(&group);
		set_column(row, task, group.task, group.task != 0);
		set_column(row, pid, (uint64_t)group.pid, group.pid != ID_UNKNOWN);
		set_column(row, tid, (uint64_t)group.tid, group.tid != ID_UNKNOWN);
		set_column(row, comm, group.comm, true);
		set_column(row, cgroup, group.cgroup, true);
		set_column(row, container, group.container, true);
	}
}

void answer_fold_row(const struct answer *answer, struct answer_row *into,
		     const struct answer_row *row)
{
	for (unsigned i = 0; i < answer->layout.count; i++) {
		unsigned flags = answer->columns[i].flags;

		if (flags & COLUMN_SUM)
			into->values[i] += row->values[i];
		else if (flags & COLUMN_MAX)
			answer_raise(into, i, row->values[i]);
		else if (row->values[i])
			into->values[i] = row->values[i];
	}
	into->nulls &= row->nulls;
}

void answer_merge_alike(struct answer *answer)
{
	struct answer_row **rows = answer->rows.items;
	uint64_t identity[ANSWER_COLUMNS_MAX + 1];
	size_t kept = 0;

	map_clear(&answer->by_key);
	memset(answer->recent, 0, sizeof(answer->recent));
	for (size_t i = 0; i < answer->rows.count; i++) {
		struct answer_row *row = rows[i];

		row->who &= answer->who_mask;
		identity[0] = (uint64_t)row->slice << 32 | row->who;
		for (size_t key = 0; key < answer->key_count; key++)
			identity[key + 1] = row->values[answer->keys[key]];
		uint64_t *place =
			place_of(answer, identity, answer_hash(identity, answer->key_count + 1));

		if (*place) {
			answer_fold_row(answer, rows[*place - 1], row);
			free_row(row);
		} else {
			rows[kept++] = row;
			*place = kept;
		}
	}
	answer->rows.count = kept;
}

void answer_merge_tasks(struct answer *answer, struct task_groups *groups)
{
	bool any_moved = false;

	for (size_t i = 0; i < answer->rows.count; i++) {
		struct answer_row *row = answer->rows.items[i];
		task_info_id first = task_groups_first(groups, row->who);

		any_moved |= first != row->who;
		row->who = first;
	}
	if (any_moved)
		answer_merge_alike(answer);
}

static bool any_cgroup(const struct trace *trace)
{
	for (size_t i = 0; i < trace->task_infos.count; i++)
		if (trace->task_infos.items[i].cgroup)
			return true;
	return false;
}

static void group_rows(struct answer *answer)
{
	const struct question *question = answer->question;
	AUTO(task_groups_destroy)
	struct task_groups *groups =
		task_groups_create(answer->trace, grouped_by(answer), question->parts_by_name);

	/* Asking first for the tasks that have rows makes one of those stand for each group. */
	for (size_t i = 0; !question->lists && i < answer->rows.count; i++)
		task_groups_first(groups, answer->rows.items[i]->who);
	name_tasks(answer, groups);
	if (grouped_by(answer) == GROUP_BY_CGROUP && !any_cgroup(answer->trace))
		answer_note(answer,
			    "warning: this trace does not say which cgroup each task was in, "
			    "so all share one row (try --by pid)");
	if (!question->lists)
		answer_merge_tasks(answer, groups);
}

void answer_finish(struct answer *answer)
{
	const struct question *question = answer->question;
	int start = answer->options.interval_ns ? (int)question->layout.count : -1;

	answer->notes.size = 0;
	if (question->finish)
		question->finish(answer);
	if (answer->who_mask && answer->rows.count)
		group_rows(answer);
	forget_keys(answer);
	for (size_t i = 0; i < answer->rows.count; i++) {
		struct answer_row *row = answer->rows.items[i];

		if (!question->lists)
			row->serial = (uint32_t)i;
		if (question->derive)
			question->derive(answer, row);
		if (start >= 0) {
			row->values[start] = (uint64_t)answer->start;
			row->values[start + 1] = (uint64_t)answer->end;
		}
	}
	answer_sort(answer, question->order[0]);
	if (question->lists)
		answer_keep_first(answer, answer->options.listed);
	choose_text_columns(answer);
}

struct answer *answer_take(struct answer *answer)
{
	struct answer *taken = empty_answer(answer->question, &answer->options);

	memcpy(taken->columns, answer->columns, sizeof(taken->columns));
	taken->start = answer->start;
	taken->end = answer->end;
	taken->rows.count = taken->rows.capacity = answer->rows.count;
	taken->rows.items = TAKE(answer->rows.items);
	VECTOR_FREE(answer->rows);
	answer_clear(answer);
	return taken;
}
