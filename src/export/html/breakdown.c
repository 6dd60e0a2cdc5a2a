/* Keeps an answer's rows by task and step, within bounds, and writes them as cells. */
#include "export/html/breakdown.h"

#include <inttypes.h>

#include "select/subject.h"

#define ROWS_BEFORE_MERGING 32768
#define ROWS_PER_STEP 48
#define ROWS_BY_TASK 16384 /* of those without a step */
#define NO_STEP 0          /* a row's slice is its step + 1 */
#define MEASURES (COLUMN_SUM | COLUMN_MAX)

struct breakdown {
	struct answer *answer;
	uint64_t weight_columns;
	bool has_tasks; /* the question's own rows are by task */
	size_t merge_at;
	bool step_is_cut[AXIS_STEPS], tasks_are_cut;
};

/* A row among those of its step or its process. */
struct ranked {
	struct answer_row *row;
	int64_t group;
	double weight, claim; /* the highest claims get the room */
};

struct ranking {
	VECTOR(struct ranked) all;
};

struct breakdown *breakdown_create(const struct question *question,
				   const struct answer_options *options)
{
	struct breakdown *breakdown = NEW(struct breakdown);
	struct answer *answer = breakdown->answer = answer_create(question, options);
	int total = answer_column(answer, "total");

	breakdown->weight_columns = total < 0 ? question->order[0].columns : BIT(total);
	breakdown->has_tasks = answer->who_mask;
	breakdown->merge_at = ROWS_BEFORE_MERGING;
	answer->who_mask = UINT32_MAX;
	return breakdown;
}

void breakdown_destroy(struct breakdown *breakdown)
{
	answer_destroy(breakdown->answer);
	free(breakdown);
}

static void ranking_free(struct ranking *ranking)
{
	VECTOR_FREE(ranking->all);
}

static int by_group_and_weight(const void *a, const void *b)
{
	const struct ranked *left = a, *right = b;

	if (left->group != right->group)
		return COMPARE(left->group, right->group);
	if (left->weight != right->weight)
		return COMPARE(right->weight, left->weight);
	return COMPARE(left->row->serial, right->row->serial);
}

static int by_claim(const void *a, const void *b)
{
	const struct ranked *left = a, *right = b;

	if (left->claim != right->claim)
		return COMPARE(right->claim, left->claim);
	return by_group_and_weight(a, b);
}

static int32_t pid_of(const struct answer *answer, const struct answer_row *row)
{
	return subject_pid(trace_task_info(answer->trace, row->who));
}

enum ranked_rows {
	ROWS_WITH_STEP,
	ROWS_WITHOUT_STEP,
	ROWS_WITH_PROCESS,
};

/* In groups, by process or else by step, and in each with the heaviest first. */
static struct ranking rank_rows(const struct breakdown *breakdown, enum ranked_rows which)
{
	const struct answer *answer = breakdown->answer;
	struct ranking ranking = { 0 };

	for (size_t i = 0; i < answer->rows.count; i++) {
		struct answer_row *row = answer->rows.items[i];
		bool by_process = which == ROWS_WITH_PROCESS;
		int64_t group = by_process ? pid_of(answer, row) : (int64_t)row->slice;

		if (by_process ? group == ID_UNKNOWN
			       : (group != NO_STEP) != (which == ROWS_WITH_STEP))
			continue;
		struct ranked *ranked = VECTOR_ADD(ranking.all);

		*ranked = (struct ranked){ row, group };
		EACH_BIT(column, breakdown->weight_columns)
			ranked->weight += (double)row->values[column];
	}
	VECTOR_SORT(ranking.all, by_group_and_weight);
	return ranking;
}

static void cut_from_tasks(struct breakdown *breakdown)
{
	AUTO_VALUE(ranking_free) struct ranking ranking = rank_rows(breakdown, ROWS_WITHOUT_STEP);

	for (size_t i = ROWS_BY_TASK; i < ranking.all.count; i++) {
		breakdown->tasks_are_cut = true;
		ranking.all.items[i].row->who = TASK_INFO_NONE;
	}
}

static void cut_from_steps(struct breakdown *breakdown)
{
	AUTO_VALUE(ranking_free) struct ranking ranking = rank_rows(breakdown, ROWS_WITH_STEP);

	for (size_t i = 0, first = 0; i < ranking.all.count; i++) {
		struct answer_row *row = ranking.all.items[i].row;

		if (ranking.all.items[i].group != ranking.all.items[first].group)
			first = i;
		if (i - first >= ROWS_PER_STEP) {
			breakdown->step_is_cut[row->slice - 1] = true;
			row->slice = NO_STEP;
		}
	}
}

static void merge_small_rows(struct breakdown *breakdown)
{
	if (!breakdown->has_tasks)
		cut_from_tasks(breakdown);
	cut_from_steps(breakdown);
	answer_merge_alike(breakdown->answer);
	breakdown->merge_at = 3 * breakdown->answer->rows.count + ROWS_BEFORE_MERGING;
}

void breakdown_add(struct breakdown *breakdown, const struct batch *batch,
		   const struct step_runs *runs)
{
	struct answer *answer = breakdown->answer;

	for (size_t i = 0; i < runs->all.count; i++) {
		answer->slice = runs->all.items[i].step + 1;
		answer_add_part(answer, batch, runs->all.items[i].first, runs->all.items[i].end);
	}
	if (answer->rows.count > breakdown->merge_at)
		merge_small_rows(breakdown);
}

void breakdown_fold(struct breakdown *breakdown)
{
	struct answer *answer = breakdown->answer;
	bool *cut = breakdown->step_is_cut;

	for (size_t step = 0; step < AXIS_STEPS; step++)
		cut[step] = step < AXIS_STEPS / 2 && (cut[2 * step] || cut[2 * step + 1]);
	for (size_t i = 0; i < answer->rows.count; i++)
		answer->rows.items[i]->slice = (answer->rows.items[i]->slice + 1) / 2;
	answer_merge_alike(answer);
}

/* Steps share the room equally, and processes by their weight. */
static void order_by_claim(struct ranking *ranking, bool by_step)
{
	struct ranked *all = ranking->all.items;

	for (size_t first = 0, end = 0; first < ranking->all.count; first = end) {
		double weight = 1;

		for (; end < ranking->all.count && all[end].group == all[first].group; end++)
			weight += by_step ? 0 : all[end].weight;
		for (size_t i = first; i < end; i++)
			all[i].claim = weight / (double)(i - first + 1);
	}
	VECTOR_SORT(ranking->all, by_claim);
}

/*
 * A cell is [name, pid, step, measures...], with a step of null for the whole trace. `name` counts
 * among the rows of the section SECTION.names, which hold the other columns.
 */
struct cell_writer {
	struct answer *answer;
	struct page_rows *rows;
	struct task_groups *processes;
	struct map names; /* a row's names as text, to their number + 1 */
	struct buffer cells, key;
};

static bool is_name(const struct column *column)
{
	if (column->flags & (MEASURES | COLUMN_DATA_ONLY | COLUMN_OF_TASK))
		return false;
	return !(column->flags & COLUMN_LABEL) || column_is_text(column);
}

static uint64_t name_number(struct cell_writer *writer, const struct answer_row *row)
{
	const struct answer *answer = writer->answer;
	struct column columns[ANSWER_COLUMNS_MAX];
	struct cell cells[ANSWER_COLUMNS_MAX];
	size_t count = 0;

	writer->key.size = 0;
	for (size_t i = 0; i < answer->question->layout.count; i++) {
		bool is_comm = !strcmp(answer->columns[i].key, "comm");
		uint64_t value = row->values[i];

		if (is_comm)
			value = task_groups_describe(writer->processes, row->who).comm;
		else if (!is_name(&answer->question->layout.columns[i]))
			continue;
		columns[count] = answer->columns[i];
		cells[count++] =
			is_comm ? cell_name(answer->trace, value) : answer_cell(answer, row, i);
		buffer_printf(&writer->key, "%" PRIx64 " ", value);
	}
	uint64_t *number =
		map_at(&writer->names, trace_name(answer->trace, buffer_string(&writer->key)), 0);

	if (!*number) {
		AUTO(free) char *section = memory_format("%s.names", answer->layout.section);

		*number = writer->names.count;
		page_row(writer->rows, &(struct layout){ section, NULL, columns, count }, cells);
	}
	return *number - 1;
}

static void add_number_or_null(struct buffer *out, int64_t number)
{
	if (number < 0)
		buffer_add_string(out, ",null");
	else
		buffer_printf(out, ",%" PRId64, number);
}

static void add_cell(struct cell_writer *writer, const struct answer_row *row)
{
	const struct answer *answer = writer->answer;
	struct buffer *out = &writer->cells;

	buffer_printf(out, "%s[%" PRIu64, out->size > 1 ? "," : "", name_number(writer, row));
	add_number_or_null(out, pid_of(answer, row));
	add_number_or_null(out, (int64_t)row->slice - 1);
	for (size_t i = 0; i < answer->layout.count; i++)
		if (answer->columns[i].flags & MEASURES)
			buffer_printf(out, ",%" PRIu64, row->values[i]);
	buffer_add_char(out, ']');
}

/* Returns how many of the ranking are settled when the page has grown to `limit`. */
static size_t add_cells(struct cell_writer *writer, const struct ranking *ranking, size_t limit)
{
	size_t done = 0;

	for (; done < ranking->all.count && writer->rows->out->size + writer->cells.size < limit;
	     done++)
		add_cell(writer, ranking->all.items[done].row);
	return done;
}

static void add_to_list(struct buffer *list, int64_t number)
{
	buffer_printf(list, "%s%" PRId64, list->size > 1 ? "," : "", number);
}

static struct cell cell_list(struct buffer *list)
{
	buffer_add_char(list, ']');
	return cell_string(buffer_string(list));
}

static void write_by_step(struct breakdown *breakdown, struct cell_writer *writer, size_t limit,
			  struct buffer *cut_steps)
{
	AUTO_VALUE(ranking_free) struct ranking ranking = rank_rows(breakdown, ROWS_WITH_STEP);

	order_by_claim(&ranking, true);
	for (size_t i = add_cells(writer, &ranking, limit); i < ranking.all.count; i++)
		breakdown->step_is_cut[ranking.all.items[i].group - 1] = true;
	for (unsigned step = 0; step < AXIS_STEPS; step++)
		if (breakdown->step_is_cut[step])
			add_to_list(cut_steps, step);
}

/* Returns whether every process is whole, and else lists those that are. */
static bool write_by_process(struct breakdown *breakdown, struct cell_writer *writer, size_t limit,
			     struct buffer *whole_pids)
{
	AUTO_VALUE(ranking_free) struct ranking ranking = rank_rows(breakdown, ROWS_WITH_PROCESS);
	AUTO_VALUE(map_free) struct map whole = { 0 };

	order_by_claim(&ranking, false);
	size_t done = add_cells(writer, &ranking, limit);

	if (breakdown->tasks_are_cut || done == ranking.all.count)
		return !breakdown->tasks_are_cut;
	for (size_t i = 0; i < done; i++)
		map_at(&whole, (uint64_t)ranking.all.items[i].group, 0);
	for (size_t i = done; i < ranking.all.count; i++)
		map_remove(&whole, (uint64_t)ranking.all.items[i].group, 0);
	MAP_EACH(entry, &whole)
		add_to_list(whole_pids, (int64_t)entry->key);
	return false;
}

static const struct column cell_columns[] = {
	{ "of", FIELD_STRING },
	{ "cells", FIELD_TEXT, COLUMN_JSON },
	{ "cut_steps", FIELD_TEXT, COLUMN_JSON },
	{ "whole_pids", FIELD_TEXT, COLUMN_JSON }, /* null if all are */
};

static void write_cells(struct breakdown *breakdown, size_t bytes, struct page_rows *rows)
{
	struct answer *answer = breakdown->answer;
	AUTO(task_groups_destroy)
	struct task_groups *processes = task_groups_create(answer->trace, GROUP_BY_PID, true);
	struct cell_writer writer = { answer, rows, processes };
	AUTO_VALUE(buffer_free) struct buffer cut_steps = { 0 };
	AUTO_VALUE(buffer_free) struct buffer whole_pids = { 0 };
	size_t start = rows->out->size;

	buffer_add_char(&writer.cells, '[');
	buffer_add_char(&cut_steps, '[');
	buffer_add_char(&whole_pids, '[');
	answer_merge_tasks(answer, processes);
	write_by_step(breakdown, &writer, start + bytes / 3 * 2, &cut_steps);
	for (size_t i = 0; i < answer->rows.count; i++)
		answer->rows.items[i]->slice = NO_STEP;
	answer_merge_alike(answer);
	bool all_whole = write_by_process(breakdown, &writer, start + bytes, &whole_pids);

	PAGE_ROW(rows, "cells", cell_columns, cell_string(answer->layout.section),
		 cell_list(&writer.cells), cell_list(&cut_steps),
		 all_whole ? (struct cell){ 0 } : cell_list(&whole_pids));
	map_free(&writer.names);
	buffer_free(&writer.cells);
	buffer_free(&writer.key);
}

struct answer *breakdown_write(struct breakdown *breakdown, size_t bytes, struct page_rows *rows)
{
	struct answer *answer = breakdown->answer;

	if (answer->rows.count)
		write_cells(breakdown, bytes, rows);
	answer->slice = NO_STEP;
	if (!breakdown->has_tasks) {
		answer->who_mask = 0;
		answer_merge_alike(answer);
	}
	answer_finish(answer);
	return answer;
}
