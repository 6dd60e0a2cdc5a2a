/* Feeds each table in the way that lets the page narrow it, and chooses the rows that there is room
 * for. */
#include "export/html/tables.h"

#include "answers/summary.h"
#include "export/html/breakdown.h"
#include "export/html/slow_list.h"
#include "stages/waits/classify.h"

#define TABLE_ROWS 500
#define LIST_ROWS 1000
#define TABLE_BYTES_MAX (400 << 10)
#define LEADERS 40 /* of each measure, besides the first rows in the table's own order */

/* One of the three is set. */
struct page_table {
	struct answer *plain;
	struct breakdown *breakdown;
	struct slow_list *list;
	const char *section;
	struct answer *finished;
};

struct page_tables {
	VECTOR(struct page_table) all;
};

static void add_table(struct page_tables *tables, const struct question *question,
		      const struct answer_options *options)
{
	struct page_table *table = VECTOR_ADD(tables->all);

	table->section = question->layout.section;
	if (question->divisible)
		table->breakdown = breakdown_create(question, options);
	else
		table->plain = answer_create(question, options);
}

static void add_list(struct page_tables *tables, const char *section,
		     const struct answer_options *options, const struct axis *axis)
{
	*VECTOR_ADD(tables->all) = (struct page_table){
		.list = slow_list_create(question_find(section), options, axis), .section = section
	};
}

struct page_tables *page_tables_create(const struct answer_options *options,
				       const struct axis *axis)
{
	struct page_tables *tables = NEW(struct page_tables);

	/* The first are the surest of their room. */
	add_list(tables, "slow_work", options, axis);
	add_list(tables, "slow_ios", options, axis);
	for (const struct question *question = summary_question_after(0); question;
	     question = summary_question_after(question->rank))
		if (question != question_find("slowest"))
			add_table(tables, question, options);
	add_table(tables, question_find("slow_calls"), options);
	add_table(tables, question_find("owners"), options);
	return tables;
}

void page_tables_destroy(struct page_tables *tables)
{
	for (size_t i = 0; i < tables->all.count; i++) {
		struct page_table *table = &tables->all.items[i];

		if (table->plain)
			answer_destroy(table->plain);
		else if (table->breakdown)
			breakdown_destroy(table->breakdown);
		else
			slow_list_destroy(table->list);
	}
	VECTOR_FREE(tables->all);
	free(tables);
}

void page_tables_add(struct page_tables *tables, const struct batch *batch,
		     const struct step_runs *runs)
{
	for (size_t i = 0; i < tables->all.count; i++) {
		struct page_table *table = &tables->all.items[i];

		if (table->plain)
			answer_add(table->plain, batch);
		else if (table->breakdown)
			breakdown_add(table->breakdown, batch, runs);
		else
			slow_list_add(table->list, batch, runs);
	}
}

void page_tables_fold(struct page_tables *tables)
{
	for (size_t i = 0; i < tables->all.count; i++) {
		if (tables->all.items[i].breakdown)
			breakdown_fold(tables->all.items[i].breakdown);
		if (tables->all.items[i].list)
			slow_list_fold(tables->all.items[i].list);
	}
}

static struct answer *finish(struct page_table *table)
{
	if (!table->finished && table->list) {
		table->finished = slow_list_finish(table->list);
	} else if (!table->finished) {
		answer_finish(table->plain);
		table->finished = table->plain;
	}
	return table->finished;
}

struct answer *page_tables_finish(struct page_tables *tables, const char *section)
{
	struct page_table *table = tables->all.items;

	while (strcmp(table->section, section) != 0)
		table++;
	return finish(table);
}

static const char *kind_name(const struct column *column)
{
	static const char *const names[FIELD_KINDS] = {
		[FIELD_DURATION] = "duration", [FIELD_SIZE] = "size",     [FIELD_TIME] = "time",
		[FIELD_RESULT] = "result",     [FIELD_DEVICE] = "device",
	};

	if (names[column->kind])
		return names[column->kind];
	if (column_is_text(column))
		return "text";
	return column->flags & COLUMN_COUNT ? "count" : "number";
}

/* With this the page can draw, and add up, a table that its scripts have never heard of. */
static void write_layout(const struct answer *answer, struct page_rows *rows)
{
	static const struct column table_columns[] = {
		{ "of", FIELD_STRING },
		{ "title", FIELD_STRING },
		{ "count", FIELD_UINT },
		{ "lists", FIELD_BOOL },
	};
	static const struct column columns[] = {
		{ "of", FIELD_STRING },      { "key", FIELD_STRING }, { "kind", FIELD_STRING },
		{ "measure", FIELD_STRING }, { "shown", FIELD_BOOL },
	};
	struct cell section = cell_string(answer->layout.section);

	PAGE_ROW(rows, "tables", table_columns, section, cell_string(answer->layout.title),
		 cell_number(answer->rows.count), cell_number(answer->question->lists));
	for (size_t i = 0; i < answer->layout.count; i++) {
		const struct column *column = &answer->columns[i];
		const char *measure = column->flags & COLUMN_MAX ? "max" : NULL;

		if (column->flags & COLUMN_SUM)
			measure = "sum";
		PAGE_ROW(rows, "columns", columns, section, cell_string(column->key),
			 cell_string(kind_name(column)), cell_string(measure),
			 cell_number(!(column->flags & (COLUMN_DATA_ONLY | COLUMN_JSON))));
	}
}

/* Fills `leaders` with the places of the rows that have most of a measure. Returns how many. */
static size_t find_leaders(const struct answer *answer, size_t column, size_t *leaders)
{
	struct answer_row *const *all = answer->rows.items;
	size_t count = 0;

	for (size_t i = 0; i < answer->rows.count; i++) {
		uint64_t value = all[i]->values[column];

		if (!value ||
		    (count == LEADERS && value <= all[leaders[count - 1]]->values[column]))
			continue;
		count = MIN(count + 1, LEADERS);
		size_t place = count - 1;

		for (; place && all[leaders[place - 1]]->values[column] < value; place--)
			leaders[place] = leaders[place - 1];
		leaders[place] = i;
	}
	return count;
}

struct choice {
	const struct answer *answer;
	struct page_rows *rows;
	bool *chosen;
	size_t rows_left, bytes_left;
};

/* The row is written to learn its size, and taken back. */
static void choose(struct choice *choice, size_t row)
{
	struct buffer *out = choice->rows->out;
	size_t start = out->size;

	if (choice->chosen[row] || !choice->rows_left)
		return;
	page_answer_row(choice->rows, choice->answer->layout.section, choice->answer, row);
	if (out->size - start <= choice->bytes_left) {
		choice->chosen[row] = true;
		choice->bytes_left -= out->size - start;
	}
	choice->rows_left--;
	out->size = start;
}

/* The file that took most time may have moved few bytes, so each measure gets its turn. */
static void write_rows(const struct answer *answer, size_t bytes, struct page_rows *rows)
{
	AUTO(free) bool *chosen = NEW_ARRAY(bool, answer->rows.count);
	struct choice choice = { answer, rows, chosen,
				 answer->question->lists ? LIST_ROWS : TABLE_ROWS, bytes };
	size_t leaders[ANSWER_COLUMNS_MAX][LEADERS], counts[ANSWER_COLUMNS_MAX] = { 0 };

	for (size_t column = 0; column < answer->layout.count; column++)
		if (answer->columns[column].flags & (COLUMN_SUM | COLUMN_MAX))
			counts[column] = find_leaders(answer, column, leaders[column]);
	for (size_t place = 0; place < answer->rows.count && choice.rows_left; place++) {
		choose(&choice, place);
		for (size_t column = 0; column < answer->layout.count; column++)
			if (place < counts[column])
				choose(&choice, leaders[column][place]);
	}
	for (size_t i = 0; i < answer->rows.count; i++)
		if (chosen[i])
			page_answer_row(rows, answer->layout.section, answer, i);
}

static void write_waiting_calls(const struct answer *answer, struct page_rows *rows)
{
	static const struct column columns[] = { { "syscall", FIELD_STRING } };
	AUTO_VALUE(map_free) struct map seen = { 0 };
	int column = answer_column(answer, "syscall");

	for (size_t i = 0; column >= 0 && i < MIN(answer->rows.count, LIST_ROWS); i++) {
		uint64_t name = answer->rows.items[i]->values[column];

		if (!(*map_at(&seen, name, 0))++ &&
		    call_mostly_waits(trace_string(answer->trace, name)->text))
			PAGE_ROW(rows, "waiting_calls", columns, cell_name(answer->trace, name));
	}
}

static void write_table(struct page_table *table, size_t bytes, struct page_rows *rows)
{
	static const struct column note_columns[] = { { "of", FIELD_STRING },
						      { "text", FIELD_STRING } };
	size_t limit = rows->out->size + bytes;
	struct answer *answer;

	if (table->breakdown)
		answer = breakdown_write(table->breakdown, bytes / 5 * 3, rows);
	else
		answer = finish(table);
	if (!answer->rows.count)
		return;
	write_layout(answer, rows);
	write_waiting_calls(answer, rows);
	if (answer->notes.size)
		PAGE_ROW(rows, "notes", note_columns, cell_string(answer->layout.section),
			 cell_string(buffer_string(&answer->notes)));
	write_rows(answer, limit - MIN(limit, rows->out->size), rows);
}

void page_tables_write(struct page_tables *tables, size_t limit, struct page_rows *rows)
{
	/* What a table leaves unused goes to those after it. Most traces fill fewer than half of
	 * them. */
	for (size_t i = 0; i < tables->all.count; i++) {
		size_t room = limit - MIN(limit, rows->out->size),
		       sharers = (tables->all.count - i + 2) * 2 / 3 - 1;

		write_table(&tables->all.items[i], MIN(room / sharers, TABLE_BYTES_MAX), rows);
	}
}
