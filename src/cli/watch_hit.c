/* A hit as a paragraph of text, one JSON object, or CSV rows that carry its number. */
#include "cli/watch_hit.h"

#include <inttypes.h>

#include "base/digits.h"
#include "base/escape.h"
#include "base/units.h"
#include "event/device_names.h"
#include "select/subject.h"

struct paragraph {
	struct buffer *out;
	const struct style *style;
	const struct batch *cause;
	struct row row;
};

static void add_time(const struct paragraph *text, int64_t time)
{
	buffer_commit(text->out,
		      put_time(buffer_reserve(text->out, NUMBER_ROOM), text->style, time, 0));
}

static void add_io_field(const struct paragraph *text, const char *before, unsigned field)
{
	buffer_add_string(text->out, before);
	add_value(text->out, text->style, text->cause,
		  &trace_type(text->style->trace, RESULT_IOS)->fields[field],
		  row_get(text->row, field));
}

static void add_device(const struct paragraph *text, const char *before, unsigned field)
{
	const char *name = device_name(text->style->trace, row_get(text->row, field));

	add_io_field(text, before, field);
	if (!name)
		return;
	buffer_add_string(text->out, " (");
	escape_text(text->out, name, strlen(name));
	buffer_add_char(text->out, ')');
}

static void add_io_times(const struct paragraph *text, bool outstanding)
{
	buffer_add_string(text->out, "\n  queued      at ");
	add_time(text, text->cause->time[0]);
	if (!row_has(text->row, IOS_Q2C)) {
		buffer_add_string(text->out, ", and its end is not in the trace");
		return;
	}
	buffer_add_string(text->out,
			  outstanding ? ", and still outstanding at " : ", and completed at ");
	add_time(text, wrapping_add(text->cause->time[0], (int64_t)row_value(text->row, IOS_Q2C)));
	if (row_get(text->row, IOS_ERROR))
		add_io_field(text, " with ", IOS_ERROR);
	add_io_field(text, "\n  latency     q2c ", IOS_Q2C);
	if (row_has(text->row, IOS_Q2D)) {
		add_io_field(text, " = q2d ", IOS_Q2D);
		add_io_field(text, " + d2c ", IOS_D2C);
	}
	buffer_add_string(text->out, outstanding ? " so far" : "");
	if (row_has(text->row, IOS_SLOW_DEVICE)) {
		add_device(text, "\n  slow layer  ", IOS_SLOW_DEVICE);
		add_io_field(text, ", which took ", IOS_SLOW_TIME);
	}
}

static void add_io_owner(const struct paragraph *text)
{
	const struct task_info *owner =
		trace_task_info(text->style->trace, text->cause->task_info[0]);
	const struct string *comm = trace_string(text->style->trace, owner->comm);

	buffer_add_string(text->out, "\n  owner       ");
	if (text->cause->task_info[0] == TASK_INFO_NONE) {
		buffer_add_string(text->out, "none");
	} else {
		escape_word(text->out, comm->length ? comm->text : "?", MAX(comm->length, 1U));
		buffer_printf(text->out, ", pid %d", subject_pid(owner));
	}
	if (row_has(text->row, IOS_PATH))
		add_io_field(text, "\n  file        ", IOS_PATH);
	else if (row_has(text->row, IOS_KIND))
		add_io_field(text, "\n  kind        ", IOS_KIND);
}

static void add_io(const struct paragraph *text, bool outstanding)
{
	add_io_field(text, "  I/O         ", IOS_OP);
	if (row_get(text->row, IOS_BYTES))
		buffer_printf(text->out, " of %s", size_text(row_value(text->row, IOS_BYTES)).text);
	if (row_has(text->row, IOS_SECTOR))
		add_io_field(text, " at sector ", IOS_SECTOR);
	add_device(text, " on ", IOS_DEVICE);
	add_io_times(text, outstanding);
	add_io_owner(text);
	buffer_add_char(text->out, '\n');
}

static void add_event(const struct hit_printer *printer, const struct paragraph *text,
		      bool outstanding)
{
	event_lines_add(printer->lines, text->out, text->cause, 0, 1);
	if (!outstanding)
		return;
	buffer_add_string(text->out, "  the call had not returned at ");
	add_time(text, wrapping_add(text->cause->time[0],
				    (int64_t)row_value(text->row, SYSCALLS_DURATION)));
	buffer_add_string(text->out, "; the duration is its time until then\n");
}

static void add_text_cause(const struct hit_printer *printer, const struct hit *hit)
{
	const struct style *style = &printer->reading->style;
	struct buffer *out = &printer->reading->out->buffer;
	struct paragraph text = { out, style, hit->cause, batch_row(hit->cause, 0) };
	uint64_t count = hit->end - hit->first;

	buffer_add_string(out, hit->number > 1 ? "\n" : "");
	add_colour(out, style, COLOUR_BOLD);
	buffer_printf(out, "hit %" PRIu64 " at ", hit->number);
	add_time(&text, hit->time);
	/* Another recording of the same moment has another start, and the same clock. */
	if (style->time != TIME_RAW) {
		buffer_add_string(out, " (raw ");
		buffer_commit(out, put_seconds(buffer_reserve(out, NUMBER_ROOM), hit->time, 0));
		buffer_add_char(out, ')');
	}
	buffer_add_string(out, ": ");
	escape_text(out, printer->condition, strlen(printer->condition));
	add_colour(out, style, COLOUR_RESET);
	buffer_add_char(out, '\n');
	if (hit->cause->type[0] == RESULT_IOS)
		add_io(&text, hit->outstanding);
	else
		add_event(printer, &text, hit->outstanding);
	if (printer->explainer)
		hit_explain(printer->explainer, hit);
	if (count)
		buffer_printf(out, "\nthe last %s event%s:\n", count_text(count).text,
			      count > 1 ? "s" : "");
}

static void add_line(const struct hit_printer *printer, const struct hit *hit, const char *role,
		     const struct batch *batch, uint32_t index)
{
	struct buffer *out = &printer->reading->out->buffer;
	enum format format = printer->reading->style.format;

	if (format == FORMAT_CSV)
		buffer_printf(out, "%" PRIu64 ",%" PRId64 ",%s,", hit->number, hit->time, role);
	event_lines_add(printer->lines, out, batch, index, index + 1);
	out->size -= format == FORMAT_JSON;
}

int hit_print(const struct hit_printer *printer, const struct hit *hit, struct error *err)
{
	struct output *output = printer->reading->out;
	struct buffer *out = &output->buffer;
	enum format format = printer->reading->style.format;
	bool json = format == FORMAT_JSON;

	if (json)
		buffer_printf(out,
			      "{\"hit\":%" PRIu64 ",\"time\":%" PRId64
			      ",\"outstanding\":%s,\"cause\":",
			      hit->number, hit->time, hit->outstanding ? "true" : "false");
	if (format == FORMAT_TEXT)
		add_text_cause(printer, hit);
	else
		add_line(printer, hit, hit->outstanding ? "outstanding" : "cause", hit->cause, 0);
	if (json && printer->explainer)
		hit_explain(printer->explainer, hit);
	buffer_add_string(out, json ? ",\"events\":[" : "");
	for (uint64_t number = hit->first; number < hit->end; number++) {
		uint32_t index;
		const struct batch *batch = history_at(hit->history, number, &index);

		buffer_add(out, ",", json && number > hit->first);
		add_line(printer, hit, "event", batch, index);
		if (output_step(output, err) < 0)
			return -1;
	}
	buffer_add_string(out, json ? "]}\n" : "");
	return output_step(output, err);
}

void hit_print_heading(const struct hit_printer *printer, const struct trigger *trigger)
{
	const struct reading *reading = printer->reading;

	if (reading->style.format != FORMAT_CSV)
		return;
	for (size_t id = 0; id < reading->trace->types.count; id++)
		if (trigger_tries(trigger, (type_id)id) ||
		    pipeline_delivers(reading->pipeline, (type_id)id))
			event_lines_announce(printer->lines, reading->trace->types.items[id]);
	buffer_add_string(&reading->out->buffer, "hit,hit_time,role,");
	event_lines_heading(printer->lines, &reading->out->buffer);
}
