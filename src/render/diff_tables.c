/* Words and lays out the changes between two traces. */
#include "render/diff_tables.h"

#include <math.h>
#include <stdio.h>

#include "base/escape.h"
#include "base/units.h"
#include "render/table.h"
#include "select/missing.h"

#define MINOR_ROWS 3 /* shown when nothing is notable */
#define COUNTS_MAX 3 /* on one line */
#define COMMAND_BYTES_MAX 80

static const struct column text_columns[] = {
	{ "change", FIELD_TEXT, COLUMN_NUMERAL },
	{ "before", FIELD_DURATION },
	{ "after", FIELD_DURATION },
	{ "section", FIELD_STRING },
	{ "name", FIELD_STRING },
	{ "counts", FIELD_STRING, 0, "" },
};

static const struct column measure_columns[] = {
	{ "measure", FIELD_STRING }, { "before", FIELD_UINT },  { "after", FIELD_UINT },
	{ "expected", FIELD_UINT },  { "notable", FIELD_BOOL },
};

static uint64_t expected_of(const struct diff *diff, const struct change *change, unsigned column)
{
	return (uint64_t)fmin(diff_expected(diff, &change->pair, column), 0x1p62);
}

static struct unit_text amount_text(const struct column *column, uint64_t value)
{
	if (column->kind == FIELD_DURATION)
		return duration_text((int64_t)value);
	return column->kind == FIELD_SIZE ? size_text(value) : count_text(value);
}

/* Not escaped. */
static void add_name(struct buffer *out, const struct style *style, const struct change *change)
{
	const struct answer *answer = change->pair.answer;
	size_t start = out->size;

	for (size_t i = 0; i < answer->layout.count; i++) {
		const struct column *column = &answer->columns[i];
		struct cell cell = answer_cell(answer, change->pair.after, i);

		if (!column_names_row(column) || !cell.present)
			continue;
		if (out->size > start)
			buffer_add_char(out, ' ');
		if (column_is_text(column))
			buffer_add(out, cell.text.data, cell.text.length);
		else
			buffer_commit(out, put_number(buffer_reserve(out, NUMBER_ROOM), style,
						      column->kind, cell.number));
	}
}

/* The counts and bytes that changed notably, and else the first of them, changed or not. */
static void add_counts(struct buffer *out, const struct diff *diff, const struct change *change)
{
	const struct answer *answer = change->pair.answer;
	uint64_t counts = 0;

	for (unsigned i = 0; i < answer->layout.count; i++)
		if (column_is_compared(&answer->columns[i]) &&
		    answer->columns[i].kind != FIELD_DURATION &&
		    (change->pair.before->values[i] || change->pair.after->values[i]))
			counts |= BIT(i);
	int room = COUNTS_MAX;

	if (counts & change->notable)
		counts &= change->notable;
	else
		room = 1;
	EACH_BIT(i, counts) {
		const struct column *column = &answer->columns[i];

		if (!room--)
			return;
		buffer_printf(out, "%s%s %s -> %s", counts & (BIT(i) - 1) ? ", " : "", column->key,
			      amount_text(column, expected_of(diff, change, (unsigned)i)).text,
			      amount_text(column, change->pair.after->values[i]).text);
	}
}

/* Names what the time is of, if its section has several kinds. */
static void add_subject(struct buffer *out, const struct style *style, const struct change *change)
{
	add_name(out, style, change);
	if (change->time_column < 0)
		return;
	const char *key = change->pair.answer->columns[change->time_column].key;

	if (strcmp(key, "total") != 0)
		buffer_printf(out, " %s", key);
}

static void add_largest(struct buffer *out, const struct style *style, const struct diff *diff)
{
	const struct change *change = diff->changes.items;
	AUTO_VALUE(buffer_free) struct buffer line = { 0 };
	AUTO_VALUE(buffer_free) struct buffer counts = { 0 };

	add_subject(&line, style, change);
	buffer_add_string(&line, ": ");
	add_counts(&counts, diff, change);
	if (change->time_column >= 0) {
		int64_t before = (int64_t)expected_of(diff, change, (unsigned)change->time_column);
		int64_t after = (int64_t)change->pair.after->values[change->time_column];

		buffer_printf(
			&line, "%s %s (%s -> %s)%s",
			duration_text(wrapping_sub(MAX(before, after), MIN(before, after))).text,
			after < before ? "less" : "more", duration_text(before).text,
			duration_text(after).text, counts.size ? "; " : "");
	}
	buffer_add(&line, counts.data, counts.size);
	escape_text(out, line.data, line.size);
}

static void add_verdict(struct buffer *out, const struct style *style, const struct diff *diff)
{
	struct missing before = missing_from(diff->before.trace),
		       after = missing_from(diff->after.trace);

	add_colour(out, style, COLOUR_BOLD);
	if (diff->notable)
		add_largest(out, style, diff);
	else if (!diff->compared)
		buffer_add_string(out, "There is nothing to compare: the traces have no calls, "
				       "files, disk I/O or waits in common");
	else if (diff->length_changed)
		buffer_printf(out,
			      "The length went from %s to %s, and no call, file or disk accounts "
			      "for that",
			      duration_text(diff->before.length_ns).text,
			      duration_text(diff->after.length_ns).text);
	else
		buffer_add_string(out, "Overall, little changed");
	if (missing_by_accident(&before) || missing_by_accident(&after))
		buffer_add_string(out, ", as far as the traces are whole");
	add_colour(out, style, COLOUR_RESET);
	buffer_add_string(out, "\n\n");
}

static void add_side(struct buffer *out, const char *label, const struct diff_side *side)
{
	const char *command = side->trace->info.command;
	struct missing missing = missing_from(side->trace);

	buffer_printf(out, "%-8s", label);
	escape_text(out, side->name, strlen(side->name));
	buffer_printf(out, ": %s", duration_text(side->length_ns).text);
	if (command) {
		buffer_add_string(out, " of ");
		escape_text(out, command, strnlen(command, COMMAND_BYTES_MAX));
	}
	buffer_add_string(out, "; ");
	missing_describe(&missing, out);
	buffer_add_char(out, '\n');
}

static void text_row(struct table *table, const struct style *style, const struct diff *diff,
		     const struct change *change)
{
	AUTO_VALUE(buffer_free) struct buffer name = { 0 };
	AUTO_VALUE(buffer_free) struct buffer counts = { 0 };
	struct cell cells[ARRAY_COUNT(text_columns)] = { 0 };
	char signed_time[UNITS_ROOM + 1];

	if (change->time_column >= 0) {
		uint64_t before = expected_of(diff, change, (unsigned)change->time_column);
		uint64_t after = change->pair.after->values[change->time_column];

		snprintf(signed_time, sizeof(signed_time), "%c%s", after < before ? '-' : '+',
			 duration_text((int64_t)(MAX(before, after) - MIN(before, after))).text);
		cells[0] = cell_string(signed_time);
		cells[1] = cell_number(before);
		cells[2] = cell_number(after);
	}
	add_subject(&name, style, change);
	add_counts(&counts, diff, change);
	cells[3] = cell_string(change->pair.answer->layout.section);
	cells[4] = cell_string(buffer_string(&name));
	cells[5] = cell_string(buffer_string(&counts));
	table_row(table, cells);
}

/* Each section's rows stand together, where its largest change would be. */
static void text_rows(struct table *table, const struct style *style, const struct diff *diff,
		      size_t count)
{
	const struct change *changes = diff->changes.items;
	AUTO_VALUE(map_free) struct map done = { 0 };

	for (size_t first = 0; first < count; first++) {
		const struct answer *section = changes[first].pair.answer;

		if ((*map_at(&done, section->question->rank, 0))++)
			continue;
		for (size_t i = first; i < count; i++)
			if (changes[i].pair.answer == section)
				text_row(table, style, diff, &changes[i]);
	}
}

static void print_text(struct buffer *out, const struct style *style, const struct diff *diff,
		       size_t top, bool minor_too)
{
	AUTO(table_destroy) struct table *table = table_create(out, style);
	struct layout layout = { LAYOUT_COLUMNS(text_columns) };
	size_t shown = MIN(top, diff->changes.count);

	if (!minor_too)
		shown = MIN(shown, diff->notable ? diff->notable : MINOR_ROWS);

	add_verdict(out, style, diff);
	add_side(out, "before", &diff->before);
	add_side(out, "after", &diff->after);
	if (diff->basis == DIFF_PER_SECOND)
		buffer_printf(out,
			      "Rates are compared: BEFORE is scaled by %.3g, to the later length "
			      "(--per run compares totals).\n",
			      diff->scale);
	else
		buffer_add_string(out, "Totals are compared (--per second compares rates).\n");
	if (!diff->notable)
		layout.title = "The largest differences, all within the noise of two runs";
	if (shown) {
		buffer_add_char(out, '\n');
		table_begin(table, &layout);
		text_rows(table, style, diff, shown);
		table_end(table);
	}
	if (shown < diff->notable)
		buffer_printf(out, "and %s more (--top 0 shows all)\n",
			      count_text(diff->notable - shown).text);
}

/* The section's names, and then measure_columns. Gives where each name is in the answer. */
static struct layout layout_of(const struct answer *answer, struct column *columns, size_t *places)
{
	size_t count = 0;

	for (size_t i = 0; i < answer->layout.count; i++) {
		if (!column_names_row(&answer->columns[i]))
			continue;
		places[count] = i;
		columns[count++] = (struct column){ answer->columns[i].key, answer->columns[i].kind,
						    COLUMN_LATE };
	}
	memcpy(columns + count, measure_columns, sizeof(measure_columns));
	return (struct layout){ answer->layout.section, NULL, columns,
				count + ARRAY_COUNT(measure_columns) };
}

#define COLUMNS_MAX (ANSWER_COLUMNS_MAX + ARRAY_COUNT(measure_columns))

static void measure_rows(struct table *table, const struct diff *diff, const struct change *change)
{
	const struct answer *answer = change->pair.answer;
	struct column columns[COLUMNS_MAX];
	struct cell cells[COLUMNS_MAX];
	size_t places[COLUMNS_MAX];
	const struct layout layout = layout_of(answer, columns, places);
	size_t names = layout.count - ARRAY_COUNT(measure_columns);
	uint64_t time = change->time_column < 0 ? 0 : BIT(change->time_column);
	const uint64_t in_order[] = { change->differs & time, change->differs & ~time };

	for (size_t i = 0; i < names; i++)
		cells[i] = answer_cell(answer, change->pair.after, places[i]);
	table_begin(table, &layout);
	for (size_t part = 0; part < ARRAY_COUNT(in_order); part++) {
		EACH_BIT(column, in_order[part]) {
			cells[names] = cell_string(answer->columns[column].key);
			cells[names + 1] = cell_number(change->pair.before->values[column]);
			cells[names + 2] = cell_number(change->pair.after->values[column]);
			cells[names + 3] = cell_number(expected_of(diff, change, (unsigned)column));
			cells[names + 4] = cell_number(change->notable != 0);
			table_row(table, cells);
		}
	}
	table_end(table);
}

static void begin_csv(struct table *table, const struct summary *summary)
{
	struct column columns[COLUMNS_MAX];
	size_t places[COLUMNS_MAX];
	struct layout layout = { 0 };

	for (size_t i = 0; i < summary->sections.count; i++) {
		layout = layout_of(summary->sections.items[i], columns, places);
		table_announce(table, &layout);
	}
	table_begin(table, &layout);
}

int diff_print(struct output *out, const struct style *style, const struct diff *diff, size_t top,
	       bool minor_too, struct error *err)
{
	if (style->format == FORMAT_TEXT) {
		print_text(&out->buffer, style, diff, top, minor_too);
		return 0;
	}
	AUTO(table_destroy) struct table *table = table_create(&out->buffer, style);

	begin_csv(table, &diff->after.summary);
	for (size_t i = 0; i < MIN(diff->changes.count, top); i++) {
		measure_rows(table, diff, &diff->changes.items[i]);
		if (output_step(out, err) < 0)
			return -1;
	}
	return 0;
}
