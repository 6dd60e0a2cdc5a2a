/* Keeps an interval's answer, sorts it as the keys say, and lays it out for the screen. */
#include "render/live_view.h"

#include <ctype.h>
#include <signal.h>
#include <stdio.h>

#include "base/escape.h"
#include "base/units.h"
#include "render/table.h"
#include "render/terminal.h"
#include "select/missing.h"

#define POLL_NS (20 * NS_PER_MS)
#define SORT_AS_ASKED (-1)
#define FRAME_LINES 5 /* the title, a gap, the heading, a message and the keys */
#define COLOUR_REVERSE "\033[7m"

/* What a column on the screen shows. */
struct shown {
	size_t from; /* among the answer's columns */
	bool as_rate;
	char title[40];
};

struct live_view {
	struct live_view_options options;
	struct shown shown[2 * ANSWER_COLUMNS_MAX];
	struct column columns[2 * ANSWER_COLUMNS_MAX]; /* for each of `shown` */
	int column_count;

	struct answer *current, *last_with_rows;
	bool any_interval, paused, reversed;
	int sort; /* among `shown`, or SORT_AS_ASKED */
	struct screen_size size;
	struct buffer message;
	int64_t next_poll;
};

/* Amounts sort with the largest first. */
static bool is_amount(const struct column *column)
{
	return column->flags & (COLUMN_SUM | COLUMN_MAX) || column->kind == FIELD_DURATION;
}

static void show_column(struct live_view *view, const struct answer *answer, size_t from,
			bool as_rate)
{
	int place = view->column_count++;
	struct column *column = &view->columns[place];
	const char *mark = "";

	*column = answer->columns[from];
	view->shown[place] = (struct shown){ from, as_rate };
	char *title = view->shown[place].title;

	snprintf(title, sizeof(view->shown->title) - strlen("/s v"), "%s",
		 column->title ? column->title : column->key);
	for (char *letter = title; *letter; letter++)
		*letter = (char)toupper(*letter == '_' ? ' ' : *letter);
	if (place == view->sort)
		mark = is_amount(column) != view->reversed ? " v" : " ^";
	if (as_rate)
		stpcpy(stpcpy(title + strcspn(title, " "), "/s"), mark);
	else
		stpcpy(title + strlen(title), mark);
	column->title = title;
}

/* The last text, a name or a path, moves to the end, where it can be as long as the line allows. */
static void choose_columns(struct live_view *view, const struct answer *answer)
{
	const unsigned hidden = COLUMN_DATA_ONLY | COLUMN_JSON;
	size_t last_text = SIZE_MAX;

	view->column_count = 0;
	for (size_t i = 0; i < answer->layout.count; i++)
		if (!(answer->columns[i].flags & hidden) && column_is_text(&answer->columns[i]))
			last_text = i;
	for (size_t i = 0; i < answer->layout.count; i++) {
		const struct column *column = &answer->columns[i];

		if (column->flags & hidden || i == last_text)
			continue;
		if (column->kind == FIELD_SIZE && column->flags & COLUMN_SUM)
			show_column(view, answer, i, true);
		show_column(view, answer, i, false);
	}
	if (last_text != SIZE_MAX)
		show_column(view, answer, last_text, false);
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

static void add_rows(const struct live_view *view, const struct answer *answer, size_t limit,
		     size_t last_width, struct buffer *out)
{
	const struct layout layout = { .columns = view->columns,
				       .count = (size_t)view->column_count };
	struct style plain = *view->options.style;

	plain.colour = false;
	AUTO(table_destroy) struct table *table = table_create(out, &plain);
	AUTO(free) struct cell *cells = NEW_ARRAY(struct cell, layout.count);
	AUTO_VALUE(buffer_free) struct buffer shortened = { 0 };
	double seconds = (double)MAX(answer->end - answer->start, NS_PER_MS) / NS_PER_S;
	size_t count = answer->rows.count;

	table_begin(table, &layout);
	for (size_t line = 0; line < MIN(count, limit); line++) {
		const struct answer_row *row =
			answer->rows.items[view->reversed ? count - 1 - line : line];

		for (size_t i = 0; i < layout.count; i++) {
			cells[i] = answer_cell(answer, row, view->shown[i].from);
			if (view->shown[i].as_rate)
				cells[i].number = (uint64_t)((double)cells[i].number / seconds);
		}
		shorten(&cells[layout.count - 1], last_width, &shortened);
		table_row(table, cells);
	}
	table_end(table);
}

/* The heading and the first `limit` rows, in `columns` if that can be done. */
static void add_table(struct live_view *view, struct answer *answer, size_t limit, size_t columns,
		      struct buffer *out)
{
	struct order_step order = answer->question->order[0];

	choose_columns(view, answer);
	if (view->sort != SORT_AS_ASKED && view->sort < view->column_count) {
		order.columns = BIT(view->shown[view->sort].from);
		order.direction = is_amount(&view->columns[view->sort]) ? DESCENDING : ASCENDING;
	}
	answer_sort(answer, order);
	add_rows(view, answer, limit, SIZE_MAX, out);

	/* The heading shows where the last column starts. */
	size_t taken = strcspn(buffer_string(out), "\n") -
		       strlen(view->shown[view->column_count - 1].title);

	if (columns > taken) {
		out->size = 0;
		add_rows(view, answer, limit, columns - taken, out);
	}
}

static void add_title(const struct live_view *view, const struct answer *answer, size_t limit,
		      struct buffer *out)
{
	const struct style *style = view->options.style;
	struct missing missing = missing_from(style->trace);
	int64_t start = style->trace->info.start;

	add_colour(out, style, COLOUR_BOLD);
	buffer_printf(out, "ktrail %s", view->options.title);
	add_colour(out, style, COLOUR_RESET);
	if (!view->any_interval)
		buffer_printf(out, "   the first figures come after %s",
			      duration_text(view->options.interval_ns).text);
	else
		buffer_printf(out, "   %.1fs to %.1fs", (double)(answer->start - start) / NS_PER_S,
			      (double)(answer->end - start) / NS_PER_S);
	if (view->any_interval && !answer->rows.count)
		buffer_add_string(out, "   nothing seen");
	if (answer->rows.count > limit)
		buffer_printf(out, "   %zu of %s rows", limit, count_text(answer->rows.count).text);
	if (view->paused)
		buffer_add_string(out, "   PAUSED");
	if (missing.gaps)
		buffer_printf(out, "   EVENTS LOST (%s)",
			      missing.lost ? count_text(missing.lost).text
					   : "how many is not known");
	buffer_add_char(out, '\n');
}

static void draw(struct live_view *view)
{
	const struct style *style = view->options.style;
	size_t room = MAX(view->size.lines, FRAME_LINES + 1) - FRAME_LINES;
	size_t limit = MIN(view->options.top, room);
	bool has_bytes = answer_column(view->current, "read_bytes") >= 0;
	AUTO_VALUE(buffer_free) struct buffer table = { 0 };
	AUTO_VALUE(buffer_free) struct buffer out = { 0 };

	add_table(view, view->current, limit, view->size.columns, &table);
	size_t heading = strcspn(buffer_string(&table), "\n");

	add_title(view, view->current, limit, &out);
	buffer_add_char(&out, '\n');
	add_colour(&out, style, COLOUR_REVERSE);
	buffer_printf(&out, "%-*.*s", (int)view->size.columns, (int)heading, table.data);
	add_colour(&out, style, COLOUR_RESET);
	buffer_add(&out, table.data + heading, table.size - heading);
	buffer_add_repeated(&out, '\n', room - MIN(view->current->rows.count, limit));
	add_colour(&out, style, COLOUR_DIM);
	buffer_printf(&out,
		      "%s\nq quit  space pause  i invert  sort: %st total  n name  < > column",
		      buffer_string(&view->message), has_bytes ? "r read  w write  " : "");
	add_colour(&out, style, COLOUR_RESET);
	buffer_add_char(&out, '\n');
	screen_draw(&out, view->size);
}

struct live_view *live_view_open(struct answer *answer, const struct live_view_options *options,
				 struct error *err)
{
	if (screen_open(options->out->fd, options->messages, err) < 0)
		return NULL;
	struct live_view *view = NEW(struct live_view);

	view->options = *options;
	view->sort = SORT_AS_ASKED;
	view->current = answer_take(answer);
	view->last_with_rows = answer_take(answer);
	live_view_poll(view);
	return view;
}

void live_view_close(struct live_view *view)
{
	struct answer *last = view->current->rows.count ? view->current : view->last_with_rows;
	struct buffer *out = &view->options.out->buffer;
	AUTO_VALUE(buffer_free) struct buffer table = { 0 };

	screen_close();
	view->paused = false;
	if (last->rows.count) {
		add_title(view, last, view->options.top, out);
		add_table(view, last, view->options.top, 0, &table);
		buffer_add(out, table.data, table.size);
	}
	answer_destroy(view->current);
	answer_destroy(view->last_with_rows);
	buffer_free(&view->message);
	free(view);
}

void live_view_show(struct live_view *view, struct answer *answer)
{
	if (view->paused)
		return;
	if (view->current->rows.count) {
		answer_destroy(view->last_with_rows);
		view->last_with_rows = view->current;
	} else {
		answer_destroy(view->current);
	}
	view->current = answer_take(answer);
	view->any_interval = true;
	draw(view);
}

static void sort_by_key(struct live_view *view, const char *key)
{
	for (int i = view->column_count; i--;)
		if (!strcmp(view->columns[i].key, key))
			view->sort = i;
}

static void follow_key(struct live_view *view, int key)
{
	int count = MAX(view->column_count, 1);

	if (key == 'q' || key == 'Q')
		raise(SIGTERM);
	else if (key == ' ')
		view->paused = !view->paused;
	else if (key == 'i')
		view->reversed = !view->reversed;
	else if (key == 'r' || key == 'w')
		sort_by_key(view, key == 'r' ? "read_bytes" : "write_bytes");
	else if (key == 't')
		view->sort = SORT_AS_ASKED;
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
