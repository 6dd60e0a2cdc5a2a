/* Keeps an interval's rows, sorts them as the keys say, and lays them out for the screen. */
#include "cli/live_view.h"

#include <ctype.h>
#include <stdio.h>

#include "base/escape.h"
#include "base/units.h"
#include "cli/live_view_screen.h"

#define POLL_NS (20 * NS_PER_MS)
#define SORT_BY_TOTAL (-1)
#define FRAME_LINES 5 /* the title, a gap, the heading, a message and the keys */
#define COLOUR_REVERSE "\033[7m"

/* What a column on the screen shows. */
struct shown {
	size_t from; /* among the caller's columns */
	bool as_rate;
	char name[32], title[40]; /* the title marks the order */
};

/* The cells of an interval. A text's `number` is its place in `text`. */
struct interval {
	int64_t start, end;
	VECTOR(struct cell) cells;
	struct buffer text;
};

struct live_view {
	struct reading *reading;
	struct live_view_options options;
	VECTOR(struct shown) shown;
	VECTOR(struct column) columns; /* for each of `shown` */

	struct interval filling, current, last_with_rows;
	bool any_interval, paused, reversed;
	int sort; /* among `shown`, or SORT_BY_TOTAL */
	struct screen_size size;
	struct buffer message;
	int64_t next_poll;
};

static bool is_text(const struct column *column)
{
	return kind_is_name(column->kind) || kind_is_blob(column->kind);
}

static bool is_hidden(const struct column *column)
{
	return column->kind == FIELD_TIME || column->flags & (COLUMN_DATA_ONLY | COLUMN_JSON);
}

static void show_column(struct live_view *view, size_t from, bool as_rate)
{
	const struct column *column = &view->options.layout->columns[from];
	struct shown *shown = VECTOR_ADD(view->shown);

	*shown = (struct shown){ from, as_rate };
	snprintf(shown->name, sizeof(shown->name), "%s",
		 column->title ? column->title : column->key);
	for (char *letter = shown->name; *letter; letter++)
		*letter = (char)toupper(*letter == '_' ? ' ' : *letter);
	if (as_rate) {
		size_t word = MIN(strcspn(shown->name, " "), sizeof(shown->name) - sizeof("/s"));

		memcpy(shown->name + word, "/s", sizeof("/s"));
	}
	*VECTOR_ADD(view->columns) = *column;
}

/* The last text, a name or a path, moves to the end, where it can be as long as the line allows. */
static void choose_columns(struct live_view *view)
{
	const struct layout *layout = view->options.layout;
	size_t last_text = SIZE_MAX;

	for (size_t i = 0; i < layout->count; i++)
		if (!is_hidden(&layout->columns[i]) && is_text(&layout->columns[i]))
			last_text = i;
	for (size_t i = 0; i < layout->count; i++) {
		if (is_hidden(&layout->columns[i]) || i == last_text)
			continue;
		if (layout->columns[i].kind == FIELD_SIZE)
			show_column(view, i, true);
		show_column(view, i, false);
	}
	if (last_text != SIZE_MAX)
		show_column(view, last_text, false);
}

static size_t row_count(const struct live_view *view, const struct interval *interval)
{
	return interval->cells.count / view->options.layout->count;
}

static struct cell cell_at(const struct live_view *view, const struct interval *interval,
			   size_t row, size_t column)
{
	struct cell cell = interval->cells.items[row * view->options.layout->count + column];

	cell.text.data = cell.text.length ? interval->text.data + cell.number : "";
	return cell;
}

static uint64_t total_of(const struct live_view *view, const struct interval *interval, size_t row)
{
	uint64_t total = 0;

	for (size_t i = 0; i < view->options.layout->count; i++)
		if (view->options.layout->columns[i].kind == FIELD_SIZE)
			total += cell_at(view, interval, row, i).number;
	return total;
}

struct sorting {
	const struct live_view *view;
	const struct interval *interval;
};

/* Sizes come largest first and the rest ascending, with nulls last. */
static int compare_by_column(const struct sorting *by, size_t a, size_t b)
{
	size_t from = by->view->shown.items[by->view->sort].from;
	const struct column *column = &by->view->options.layout->columns[from];
	struct cell left = cell_at(by->view, by->interval, a, from);
	struct cell right = cell_at(by->view, by->interval, b, from);

	if (!left.present || !right.present)
		return COMPARE(right.present, left.present);
	if (!is_text(column))
		return COMPARE(left.number, right.number) * (column->kind == FIELD_SIZE ? -1 : 1);
	int order =
		memcmp(left.text.data, right.text.data, MIN(left.text.length, right.text.length));

	return order ? COMPARE(order, 0) : COMPARE(left.text.length, right.text.length);
}

static int compare_rows(const void *left, const void *right, void *context)
{
	const struct sorting *by = context;
	size_t a = *(const size_t *)left, b = *(const size_t *)right;
	int order = by->view->sort == SORT_BY_TOTAL ? 0 : compare_by_column(by, a, b);

	if (!order)
		order = COMPARE(total_of(by->view, by->interval, b),
				total_of(by->view, by->interval, a));
	if (!order)
		order = COMPARE(a, b);
	return by->view->reversed ? -order : order;
}

static size_t escaped_width(const char *text, size_t length, struct buffer *scratch)
{
	scratch->size = 0;
	escape_text(scratch, text, length);
	return text_width(scratch->data, scratch->size);
}

/* Keeps the end of a text, which in a path is the part that tells most. */
static void shorten(struct cell *cell, size_t width, struct buffer *storage)
{
	struct text text = cell->text;
	size_t used = escaped_width(text.data, text.length, storage);

	if (used <= width || width < 8)
		return;
	while (text.length && used + strlen("...") > width) {
		uint32_t code;
		size_t size = MAX(utf8_decode(text.data, text.length, &code), 1);

		used -= escaped_width(text.data, size, storage);
		text = (struct text){ text.data + size, text.length - size };
	}
	storage->size = 0;
	buffer_add_string(storage, "...");
	buffer_add(storage, text.data, text.length);
	cell->text = (struct text){ storage->data, storage->size };
}

static void add_rows(const struct live_view *view, const struct interval *interval,
		     const size_t *order, size_t count, size_t last_width, struct buffer *out)
{
	const struct layout layout = { .columns = view->columns.items,
				       .count = view->columns.count };
	struct style plain = view->reading->style;

	plain.colour = false;
	AUTO(table_destroy) struct table *table = table_create(out, &plain);
	AUTO(free) struct cell *cells = NEW_ARRAY(struct cell, layout.count);
	AUTO_VALUE(buffer_free) struct buffer shortened = { 0 };
	double seconds = (double)MAX(interval->end - interval->start, NS_PER_MS) / NS_PER_S;

	table_begin(table, &layout);
	for (size_t row = 0; row < count; row++) {
		for (size_t i = 0; i < layout.count; i++) {
			cells[i] = cell_at(view, interval, order[row], view->shown.items[i].from);
			if (view->shown.items[i].as_rate)
				cells[i].number = (uint64_t)((double)cells[i].number / seconds);
		}
		shorten(&cells[layout.count - 1], last_width, &shortened);
		table_row(table, cells);
	}
	table_end(table);
}

static void mark_order(struct live_view *view)
{
	for (size_t i = 0; i < view->shown.count; i++) {
		struct shown *shown = &view->shown.items[i];
		bool descending = (view->columns.items[i].kind == FIELD_SIZE) != view->reversed;
		const char *mark = descending ? " v" : " ^";

		snprintf(shown->title, sizeof(shown->title), "%s%s", shown->name,
			 (int)i == view->sort ? mark : "");
		view->columns.items[i].title = shown->title;
	}
}

/* The heading and the first `limit` rows, in `columns` if that can be done. */
static void add_table(struct live_view *view, const struct interval *interval, size_t limit,
		      size_t columns, struct buffer *out)
{
	size_t count = row_count(view, interval);
	AUTO(free) size_t *order = NEW_ARRAY(size_t, count + 1);

	for (size_t i = 0; i < count; i++)
		order[i] = i;
	qsort_r(order, count, sizeof(*order), compare_rows, &(struct sorting){ view, interval });
	mark_order(view);
	add_rows(view, interval, order, MIN(count, limit), SIZE_MAX, out);

	/* The heading shows where the last column starts. */
	size_t taken = strcspn(buffer_string(out), "\n") -
		       strlen(view->shown.items[view->shown.count - 1].title);

	if (columns > taken) {
		out->size = 0;
		add_rows(view, interval, order, MIN(count, limit), columns - taken, out);
	}
}

static size_t row_limit(const struct live_view *view, size_t room)
{
	return view->options.top ? MIN(view->options.top, room) : room;
}

static void add_title(const struct live_view *view, const struct interval *interval, size_t limit,
		      struct buffer *out)
{
	const struct trace_info *info = &view->reading->trace->info;
	size_t count = row_count(view, interval);

	add_colour(out, &view->reading->style, COLOUR_BOLD);
	buffer_printf(out, "ktrail %s", view->options.title);
	add_colour(out, &view->reading->style, COLOUR_RESET);
	if (!view->any_interval)
		buffer_printf(out, "   the first figures come after %s",
			      duration_text(view->options.interval_ns).text);
	else
		buffer_printf(out, "   %.1fs to %.1fs",
			      (double)(interval->start - info->start) / NS_PER_S,
			      (double)(interval->end - info->start) / NS_PER_S);
	if (view->any_interval && !count)
		buffer_add_string(out, "   no I/O");
	if (count > limit)
		buffer_printf(out, "   %zu of %s rows", limit, count_text(count).text);
	if (view->paused)
		buffer_add_string(out, "   PAUSED");
	if (info->gaps)
		buffer_printf(out, "   EVENTS LOST (%s)",
			      info->lost ? count_text(info->lost).text : "how many is not known");
	buffer_add_char(out, '\n');
}

static void draw(struct live_view *view)
{
	const struct style *style = &view->reading->style;
	size_t room = MAX(view->size.lines, FRAME_LINES + 1) - FRAME_LINES;
	size_t limit = row_limit(view, room);
	AUTO_VALUE(buffer_free) struct buffer table = { 0 };
	AUTO_VALUE(buffer_free) struct buffer out = { 0 };

	add_table(view, &view->current, limit, view->size.columns, &table);
	size_t heading = strcspn(buffer_string(&table), "\n");

	add_title(view, &view->current, limit, &out);
	buffer_add_char(&out, '\n');
	add_colour(&out, style, COLOUR_REVERSE);
	buffer_printf(&out, "%-*.*s", (int)view->size.columns, (int)heading, table.data);
	add_colour(&out, style, COLOUR_RESET);
	buffer_add(&out, table.data + heading, table.size - heading);
	buffer_add_repeated(&out, '\n', room - MIN(row_count(view, &view->current), limit));
	add_colour(&out, style, COLOUR_DIM);
	buffer_printf(&out,
		      "%s\nq quit  space pause  i invert  sort: r read  w write  t total  "
		      "n name  < > column",
		      buffer_string(&view->message));
	add_colour(&out, style, COLOUR_RESET);
	buffer_add_char(&out, '\n');
	screen_draw(&out, view->size);
}

bool live_view_suits(const struct reading *reading)
{
	return reading->trace->info.live && reading->style.format == FORMAT_TEXT &&
	       reading->out->terminal && !reading->options->output && screen_available();
}

struct live_view *live_view_open(struct reading *reading, const struct live_view_options *options,
				 struct error *err)
{
	if (screen_open(err) < 0)
		return NULL;
	struct live_view *view = NEW(struct live_view);

	view->reading = reading;
	view->options = *options;
	view->sort = SORT_BY_TOTAL;
	choose_columns(view);
	live_view_poll(view);
	return view;
}

static void interval_free(struct interval *interval)
{
	VECTOR_FREE(interval->cells);
	buffer_free(&interval->text);
}

static void leave_last_table(struct live_view *view)
{
	const struct interval *last =
		view->current.cells.count ? &view->current : &view->last_with_rows;
	struct output *out = view->reading->out;
	AUTO_VALUE(buffer_free) struct buffer table = { 0 };
	size_t limit = row_limit(view, SIZE_MAX);

	if (!last->cells.count)
		return;
	view->paused = false;
	add_title(view, last, limit, &out->buffer);
	add_table(view, last, limit, 0, &table);
	buffer_add(&out->buffer, table.data, table.size);
}

void live_view_close(struct live_view *view)
{
	screen_close();
	leave_last_table(view);
	interval_free(&view->filling);
	interval_free(&view->current);
	interval_free(&view->last_with_rows);
	VECTOR_FREE(view->shown);
	VECTOR_FREE(view->columns);
	buffer_free(&view->message);
	free(view);
}

void live_view_begin(struct live_view *view, int64_t start, int64_t end)
{
	interval_free(&view->filling);
	view->filling.start = start;
	view->filling.end = end;
}

void live_view_row(struct live_view *view, const struct cell *cells)
{
	struct interval *interval = &view->filling;

	for (size_t i = 0; i < view->options.layout->count; i++) {
		struct cell cell = cells[i].present ? cells[i] : (struct cell){ 0 };

		if (is_text(&view->options.layout->columns[i])) {
			cell.number = interval->text.size;
			buffer_add(&interval->text, cell.text.data, cell.text.length);
		}
		*VECTOR_ADD(interval->cells) = cell;
	}
}

static void swap(struct interval *a, struct interval *b)
{
	struct interval first = *a;

	*a = *b;
	*b = first;
}

void live_view_end(struct live_view *view)
{
	if (view->paused)
		return;
	if (view->current.cells.count)
		swap(&view->current, &view->last_with_rows);
	swap(&view->filling, &view->current);
	view->any_interval = true;
	draw(view);
}

static void sort_by_key(struct live_view *view, const char *key)
{
	for (size_t i = view->shown.count; i--;)
		if (!strcmp(view->columns.items[i].key, key))
			view->sort = (int)i;
}

static void follow_key(struct live_view *view, int key)
{
	int count = (int)view->shown.count;

	if (key == 'q' || key == 'Q')
		raise(SIGTERM);
	else if (key == ' ')
		view->paused = !view->paused;
	else if (key == 'i')
		view->reversed = !view->reversed;
	else if (key == 'r' || key == 'w')
		sort_by_key(view, key == 'r' ? "read_bytes" : "write_bytes");
	else if (key == 't')
		view->sort = SORT_BY_TOTAL;
	else if (key == 'n')
		view->sort = count - 1;
	else if (key == '>' || key == KEY_RIGHT)
		view->sort = (view->sort + 1) % count;
	else if (key == '<' || key == KEY_LEFT)
		view->sort = (MAX(view->sort, 0) + count - 1) % count;
}

void live_view_poll(struct live_view *view)
{
	int64_t now = monotonic_ns();

	if (now < view->next_poll)
		return;
	view->next_poll = now + POLL_NS;
	AUTO_VALUE(buffer_free) struct buffer message = { 0 };
	struct screen_size size = screen_size();

	screen_last_message(&message);
	bool changed = screen_was_cleared() || size.columns != view->size.columns ||
		       size.lines != view->size.lines ||
		       strcmp(buffer_string(&message), buffer_string(&view->message)) != 0;

	view->size = size;
	view->message.size = 0;
	buffer_add(&view->message, message.data, message.size);
	for (int key; (key = screen_key()) != KEY_NONE; changed = true)
		follow_key(view, key);
	if (changed)
		draw(view);
}
