/* Prints a trace's facts: as a list for people, or as one row. */
#include "render/trace_facts.h"

#include <inttypes.h>
#include <time.h>

#include "base/digits.h"
#include "base/escape.h"
#include "base/units.h"
#include "render/table.h"
#include "select/missing.h"

#define LABEL_WIDTH 12

/* trace.lost stands for events that are not there, so it is not counted among those that are. */
uint64_t trace_facts_events(const struct trace *trace)
{
	uint64_t count = 0;

	for (size_t id = 0; id < trace->types.count; id++)
		count += id == EVENT_TRACE_LOST ? 0 : trace->types.items[id]->total;
	return count;
}

static void add_line(struct buffer *out, const char *label, const char *text)
{
	size_t start = out->size;

	if (!text)
		return;
	escape_text(out, label, strlen(label));
	buffer_add_repeated(out, ' ', LABEL_WIDTH - MIN(out->size - start, LABEL_WIDTH - 2));
	escape_text(out, text, strlen(text));
	buffer_add_char(out, '\n');
}

#define ADD_LINE(out, label, ...)                                                                  \
	do {                                                                                       \
		AUTO(free) char *text_ = memory_format(__VA_ARGS__);                               \
		add_line(out, label, text_);                                                       \
	} while (0)

static void add_times(struct buffer *out, const struct trace *trace)
{
	const struct trace_info *info = &trace->info;
	time_t second = info->wall_start / NS_PER_S;
	char text[NUMBER_ROOM];
	struct tm parts;

	if (info->wall_start && localtime_r(&second, &parts) &&
	    strftime(text, sizeof(text), "%Y-%m-%d %H:%M:%S %z", &parts))
		add_line(out, "started", text);
	if (info->start == TIME_MIN)
		return;
	*put_seconds(text, info->start, 0) = '\0';
	ADD_LINE(out, "duration", "%s, from %s on the %s clock",
		 duration_text(wrapping_sub(info->end, info->start)).text, text,
		 info->clock ? info->clock : "trace's own");
	*put_seconds(text, trace_covered_since(trace), 0) = '\0';
	if (trace_is_wrapped(trace) || trace_covered_since(trace) > info->start)
		ADD_LINE(out, "covered", "every CPU from %s; what came before has been dropped",
			 text);
}

static void print_counts(struct buffer *out, const struct style *style)
{
	static const struct column columns[] = { { "event", FIELD_STRING },
						 { "count", FIELD_UINT, COLUMN_COUNT } };
	static const struct layout layout = { LAYOUT_COLUMNS(columns) };
	AUTO(table_destroy) struct table *table = table_create(out, style);

	buffer_add_char(out, '\n');
	table_begin(table, &layout);
	for (size_t id = 0; id < style->trace->types.count; id++) {
		const struct event_type *type = style->trace->types.items[id];

		if (type->total)
			table_row(table, (struct cell[]){ cell_string(type->name),
							  cell_number(type->total) });
	}
	table_end(table);
}

static const char *wholeness(const struct trace_info *info, bool verified)
{
	if (info->damaged)
		return "no";
	if (info->growing)
		return "so far; it is still being recorded";
	return verified ? "yes" : "yes, by its index (--verify reads it all)";
}

static void add_loss(struct buffer *out, const struct missing *missing)
{
	const char *gaps = missing->gaps == 1 ? "gap" : "gaps";

	if (missing->lost)
		ADD_LINE(out, "lost", "%s%s, in %s %s",
			 missing->gaps_uncounted || missing->damaged ? "more than " : "",
			 count_text(missing->lost).text, count_text(missing->gaps).text, gaps);
	else if (missing->gaps)
		ADD_LINE(out, "lost", "an unknown number, in %s %s", count_text(missing->gaps).text,
			 gaps);
	else
		add_line(out, "lost", missing->damaged ? "an unknown number" : "0");
}

static void print_text(struct buffer *out, const struct style *style, bool verified)
{
	const struct trace_info *info = &style->trace->info;
	uint64_t events = trace_facts_events(style->trace);
	struct missing missing = missing_from(style->trace);

	ADD_LINE(out, "format", "%s%s%s", info->format, info->bytes ? ", " : "",
		 info->bytes ? size_text(info->bytes).text : "");
	add_line(out, "whole", wholeness(info, verified));
	add_line(out, "events", count_text(events).text);
	add_loss(out, &missing);
	add_line(out, "filtered", missing.filtered);
	add_times(out, style->trace);
	if (info->window.kept && info->start != TIME_MIN)
		ADD_LINE(out, "window", "%s, from %s after the start",
			 duration_text(wrapping_sub(missing.end, missing.start)).text,
			 duration_text(wrapping_sub(missing.start, info->start)).text);
	add_line(out, "command", info->command);
	add_line(out, "host", info->host);
	add_line(out, "kernel", info->kernel);
	add_line(out, "machine", info->machine);
	add_line(out, "cpus", info->cpus ? count_text(info->cpus).text : NULL);
	for (size_t i = 0; i < info->facts.count; i++)
		add_line(out, info->facts.items[i].key, info->facts.items[i].value);
	if (events || missing.gaps)
		print_counts(out, style);
}

static void add_key(struct buffer *object, const char *key)
{
	buffer_add_char(object, object->size ? ',' : '{');
	escape_json(object, key, strlen(key));
	buffer_add_char(object, ':');
}

static struct cell end_object(struct buffer *object)
{
	buffer_add_string(object, object->size ? "}" : "{}");
	return cell_string(buffer_string(object));
}

static const struct column columns[] = {
	{ "events", FIELD_UINT },
	{ "lost", FIELD_UINT },
	{ "gaps", FIELD_UINT },
	{ "complete", FIELD_BOOL },
	{ "verified", FIELD_BOOL },
	{ "start", FIELD_TIME },
	{ "end", FIELD_TIME },
	{ "covered_since", FIELD_TIME },
	{ "wrapped", FIELD_BOOL },
	{ "clock", FIELD_STRING },
	{ "wall_start", FIELD_INT },
	{ "cpus", FIELD_UINT },
	{ "host", FIELD_STRING },
	{ "kernel", FIELD_STRING },
	{ "machine", FIELD_STRING },
	{ "command", FIELD_STRING },
	{ "format", FIELD_STRING },
	{ "format_version", FIELD_UINT },
	{ "bytes", FIELD_SIZE },
	{ "counts", FIELD_TEXT, COLUMN_JSON },
	{ "facts", FIELD_TEXT, COLUMN_JSON },
	{ "filtered", FIELD_STRING },
	{ "growing", FIELD_BOOL },
};

static void print_row(struct buffer *out, const struct style *style, bool verified)
{
	static const struct layout layout = { LAYOUT_COLUMNS(columns) };
	AUTO(table_destroy) struct table *table = table_create(out, style);
	AUTO_VALUE(buffer_free) struct buffer counts = { 0 };
	AUTO_VALUE(buffer_free) struct buffer facts = { 0 };
	const struct trace *trace = style->trace;
	const struct trace_info *info = &trace->info;
	struct missing missing = missing_from(trace);
	struct cell start = cell_if(info->start != TIME_MIN, (uint64_t)info->start);

	for (size_t id = 0; id < trace->types.count; id++) {
		if (!trace->types.items[id]->total)
			continue;
		add_key(&counts, trace->types.items[id]->name);
		buffer_printf(&counts, "%" PRIu64, trace->types.items[id]->total);
	}
	for (size_t i = 0; i < info->facts.count; i++) {
		add_key(&facts, info->facts.items[i].key);
		escape_json(&facts, info->facts.items[i].value, strlen(info->facts.items[i].value));
	}
	const struct cell cells[ARRAY_COUNT(columns)] = {
		cell_number(trace_facts_events(trace)),
		cell_number(missing.lost),
		cell_number(missing.gaps),
		cell_number(!info->damaged),
		cell_number(verified),
		start,
		cell_if(info->end != TIME_MIN, (uint64_t)info->end),
		cell_if(start.present, (uint64_t)trace_covered_since(trace)),
		cell_number(trace_is_wrapped(trace)),
		cell_string(info->clock),
		cell_if(info->wall_start, (uint64_t)info->wall_start),
		cell_if(info->cpus, info->cpus),
		cell_string(info->host),
		cell_string(info->kernel),
		cell_string(info->machine),
		cell_string(info->command),
		cell_string(info->format),
		cell_if(info->format_version, info->format_version),
		cell_if(info->bytes, info->bytes),
		end_object(&counts),
		end_object(&facts),
		cell_string(missing.filtered),
		cell_number(info->growing),
	};

	table_begin(table, &layout);
	table_row(table, cells);
	table_end(table);
}

void trace_facts_print(struct buffer *out, const struct style *style, bool verified)
{
	(style->format == FORMAT_TEXT ? print_text : print_row)(out, style, verified);
}
