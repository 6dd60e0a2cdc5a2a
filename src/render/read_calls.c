/* Formats the answer of `io reads`. */
#include "render/read_calls.h"

#include "base/digits.h"
#include "base/escape.h"
#include "base/units.h"
#include "event/keys.h"
#include "render/event_lines.h"
#include "render/table.h"

#define SECONDS_WIDTH 4
#define DELTA_WIDTH 10
#define ACTION_WIDTH 12

static const struct column columns[] = {
	{ "time", FIELD_TIME },
	{ "task", FIELD_UINT },
	{ "pid", FIELD_INT },
	{ "tid", FIELD_INT },
	{ "comm", FIELD_STRING },
	{ "inode", FIELD_UINT },
	{ "path", FIELD_STRING },
	{ "offset", FIELD_INT },
	{ "count", FIELD_UINT },
	{ "ret", FIELD_RESULT },
	{ "duration", FIELD_DURATION },
	{ "events", FIELD_TEXT, COLUMN_JSON },
	{ "ios", FIELD_TEXT, COLUMN_JSON },
};

static const struct layout layout = { LAYOUT_COLUMNS(columns) };

struct read_calls {
	struct buffer *out;
	const struct style *style;
	struct table *table;
	struct style json;
	struct event_lines *lines;
	struct buffer events, ios;
};

struct read_calls *read_calls_create(struct buffer *out, const struct style *style)
{
	struct read_calls *printer = NEW(struct read_calls);

	printer->out = out;
	printer->style = style;
	printer->table = table_create(out, style);
	printer->json = (struct style){ style->trace, FORMAT_JSON };
	printer->lines = event_lines_create(&printer->json);
	if (style->format != FORMAT_TEXT)
		table_begin(printer->table, &layout);
	return printer;
}

void read_calls_destroy(struct read_calls *printer)
{
	table_destroy(printer->table);
	event_lines_destroy(printer->lines);
	buffer_free(&printer->events);
	buffer_free(&printer->ios);
	free(printer);
}

static const struct event_type *type_of(struct kept kept)
{
	return trace_type(kept.batch->trace, kept.batch->type[kept.index]);
}

static const struct task_info *task_info_of(struct kept kept)
{
	return trace_task_info(kept.batch->trace, kept.batch->task_info[kept.index]);
}

static void add_member(struct read_calls *printer, const struct batch *batch,
		       const struct field *field, bool present, uint64_t value)
{
	escape_json(&printer->ios, field->name, strlen(field->name));
	buffer_add_char(&printer->ios, ':');
	if (present)
		add_value(&printer->ios, &printer->json, batch, field, value);
	else
		buffer_add_string(&printer->ios, "null");
	buffer_add_char(&printer->ios, ',');
}

static void add_relation(struct buffer *out, bool caused, bool waited)
{
	buffer_add_string(out, caused ? "\"caused\":true," : "\"caused\":false,");
	buffer_add_string(out, waited ? "\"waited\":true}" : "\"waited\":false}");
}

static void add_io_json(struct read_calls *printer, const struct read_io *io)
{
	const struct batch *batch = io->row.batch;
	const struct event_type *type = type_of(io->row);
	struct row row = batch_row(batch, io->row.index);

	buffer_add_char(&printer->ios, '{');
	for (enum common_key key = KEY_TIME; key < ALL_KEYS; key++) {
		uint64_t value;
		bool present = common_key_get(batch, io->row.index, key, &value);

		if (key != KEY_EVENT)
			add_member(printer, batch, &common_keys[key], present, value);
	}
	for (unsigned i = 0; i < type->field_count; i++)
		if (i != type->stack_field)
			add_member(printer, batch, &type->fields[i], row_has(row, i),
				   row_get(row, i));
	add_relation(&printer->ios, io->caused, io->waited);
}

/* As `report` gives it, with two more keys. */
static void add_event_json(struct read_calls *printer, const struct read_event *event)
{
	struct buffer *out = &printer->events;

	event_lines_add(printer->lines, out, event->event.batch, event->event.index,
			event->event.index + 1);
	out->size -= strlen("}\n");
	buffer_add_char(out, ',');
	add_relation(out, event->caused, event->waited);
}

static struct cell end_list(struct buffer *list)
{
	buffer_add_string(list, list->size ? "]" : "[]");
	return (struct cell){ true, 0, { list->data, list->size } };
}

static struct cell cell_field(struct row row, unsigned field)
{
	return cell_if(row_has(row, field), row_get(row, field));
}

static void add_row(struct read_calls *printer, const struct read_call *call)
{
	const struct trace *trace = printer->style->trace;
	const struct task_info *task_info = task_info_of(call->call);
	struct row row = batch_row(call->call.batch, call->call.index);

	printer->events.size = printer->ios.size = 0;
	for (size_t i = 0; i < call->events.count; i++) {
		buffer_add_char(&printer->events, i ? ',' : '[');
		add_event_json(printer, &call->events.items[i]);
	}
	for (size_t i = 0; i < call->ios.count; i++) {
		buffer_add_char(&printer->ios, i ? ',' : '[');
		add_io_json(printer, &call->ios.items[i]);
	}
	table_row(printer->table, (struct cell[]){
					  cell_number((uint64_t)call->entry),
					  cell_if(task_info->task != 0, task_info->task),
					  cell_id(task_info->pid),
					  cell_id(task_info->tid),
					  cell_name(trace, task_info->comm),
					  cell_field(row, FILE_INODE),
					  cell_name(trace, row_get(row, FILE_PATH)),
					  cell_field(row, FILE_OFFSET),
					  cell_field(row, FILE_COUNT),
					  cell_field(row, FILE_RET),
					  cell_field(row, FILE_DURATION),
					  end_list(&printer->events),
					  end_list(&printer->ios),
				  });
}

/* The time, the time since the previous line unless that is TIME_MIN, and the action. */
static void begin_line(struct read_calls *printer, int64_t time, int64_t previous,
		       const char *colour, const char *action)
{
	struct buffer *out = printer->out;
	char delta[UNITS_ROOM + 1] = "+";
	char *end = previous == TIME_MIN ? delta
					 : put_duration(delta + 1, wrapping_sub(time, previous));
	size_t length = (size_t)(end - delta);

	buffer_commit(out, put_time(buffer_reserve(out, NUMBER_ROOM), printer->style, time,
				    SECONDS_WIDTH));
	buffer_add_repeated(out, ' ', 1 + DELTA_WIDTH - MIN(DELTA_WIDTH, length));
	buffer_add(out, delta, length);
	buffer_add_string(out, "  ");
	add_colour(out, printer->style, colour);
	buffer_add_string(out, action);
	add_colour(out, printer->style, COLOUR_RESET);
	buffer_add_repeated(out, ' ', ACTION_WIDTH - MIN(ACTION_WIDTH, strlen(action)));
}

/* Nothing if the field is absent. */
static void add_field(struct read_calls *printer, struct kept kept, unsigned field,
		      const char *label)
{
	struct row row = batch_row(kept.batch, kept.index);

	if (!row_has(row, field))
		return;
	buffer_add_string(printer->out, label);
	add_value(printer->out, printer->style, kept.batch, &type_of(kept)->fields[field],
		  row_value(row, field));
}

static void add_event_line(struct read_calls *printer, const struct read_event *event,
			   int64_t previous)
{
	static const char *const relations[] = { "", "  [caused]", "  [waited for]",
						 "  [caused, waited for]" };
	struct kept kept = event->event;
	const struct event_type *type = type_of(kept);
	struct row row = batch_row(kept.batch, kept.index);

	begin_line(printer, kept.batch->time[kept.index], previous,
		   event->caused || event->waited ? COLOUR_CYAN : COLOUR_DIM,
		   type->name + strlen("block."));
	add_field(printer, kept, BLOCK_DEVICE, "");
	if (row_get(row, BLOCK_BYTES)) {
		add_field(printer, kept, BLOCK_RW, " ");
		add_field(printer, kept, BLOCK_SECTOR, " sector=");
		add_field(printer, kept, BLOCK_BYTES, " bytes=");
	} else if (type->id != EVENT_BLOCK_PLUG && type->id != EVENT_BLOCK_UNPLUG) {
		add_field(printer, kept, BLOCK_RW, " ");
	}
	if (type->id == EVENT_BLOCK_REMAP)
		add_field(printer, kept, REMAP_FROM_DEVICE, " from=");
	if (type->id == EVENT_BLOCK_COMPLETE && row_get(row, BLOCK_ERROR))
		add_field(printer, kept, BLOCK_ERROR, " error=");
	if (event->ended.batch) {
		add_field(printer, event->ended, IOS_Q2D, " q2d=");
		add_field(printer, event->ended, IOS_D2C, " d2c=");
		add_field(printer, event->ended, IOS_Q2C, " q2c=");
	}
	buffer_add_string(printer->out, relations[event->caused + 2 * event->waited]);
	buffer_add_char(printer->out, '\n');
}

static void add_paragraph(struct read_calls *printer, const struct read_call *call)
{
	const struct task_info *task_info = task_info_of(call->call);
	const struct string *comm = trace_string(printer->style->trace, task_info->comm);
	struct buffer *out = printer->out;
	int64_t previous = call->entry;

	begin_line(printer, call->entry, TIME_MIN, COLOUR_BOLD, "read");
	escape_word(out, comm->text, comm->length);
	buffer_add_char(out, '(');
	buffer_commit(out, put_int(buffer_reserve(out, DIGITS_ROOM), task_info->tid));
	buffer_add_char(out, ')');
	add_field(printer, call->call, FILE_PATH, " ");
	add_field(printer, call->call, FILE_OFFSET, " offset=");
	add_field(printer, call->call, FILE_COUNT, " count=");
	buffer_add_char(out, '\n');
	for (size_t i = 0; i < call->events.count; i++) {
		const struct read_event *event = &call->events.items[i];

		add_event_line(printer, event, previous);
		previous = event->event.batch->time[event->event.index];
	}
	begin_line(printer, call->end, previous, COLOUR_BOLD, "return");
	add_field(printer, call->call, FILE_RET, "ret=");
	add_field(printer, call->call, FILE_DURATION, " duration=");
	buffer_add_char(out, '\n');
}

void read_calls_add(struct read_calls *printer, const struct read_call *call)
{
	if (printer->style->format == FORMAT_TEXT)
		add_paragraph(printer, call);
	else
		add_row(printer, call);
}
