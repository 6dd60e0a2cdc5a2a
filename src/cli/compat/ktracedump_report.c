/* Writes the parts of the report. */
#include "cli/compat/ktracedump_report.h"

#include <inttypes.h>

#include "base/escape.h"
#include "base/units.h"
#include "capture/ktracer/session.h"
#include "cli/compat/ktracedump.h"

#define PAGE_KB 4

int dump_layout_add_filter(struct dump_layout *layout, const char *text, struct error *err)
{
	AUTO(free) char *copy = memory_copy_string(text);
	AUTO(free) struct dump_filter *filter = NEW(struct dump_filter);
	char *regexp = copy, reason[128];
	const char *name = strsep(&regexp, ":"), *flags = strsep(&regexp, ":");

	if (!regexp || flags[strspn(flags, "-viwxE")])
		return error_usage(
			err, "-f: '%s' is not COLUMN:FLAGS:REGEXP, with flags among v, i, w and x",
			text);
	filter->column = dump_column_find(name, err);
	filter->inverted = strchr(flags, 'v');
	if (!filter->column)
		return -1;
	AUTO(free)
	char *whole = strchr(flags, 'x')   ? memory_format("^(%s)$", regexp)
		      : strchr(flags, 'w') ? memory_format("\\<(%s)\\>", regexp)
					   : memory_copy_string(regexp);
	int failure = regcomp(&filter->regex, whole,
			      REG_EXTENDED | REG_NOSUB | (strchr(flags, 'i') ? REG_ICASE : 0));

	if (failure) {
		regerror(failure, &filter->regex, reason, sizeof(reason));
		return error_usage(err, "-f %s: %s", text, reason);
	}
	*VECTOR_ADD(layout->filters) = TAKE(filter);
	return 0;
}

void dump_layout_free(struct dump_layout *layout)
{
	for (size_t i = 0; i < layout->filters.count; i++) {
		regfree(&layout->filters.items[i]->regex);
		free(layout->filters.items[i]);
	}
	VECTOR_FREE(layout->filters);
}

struct date_text date_text(time_t when)
{
	struct date_text date = { "" };
	struct tm parts;

	if (localtime_r(&when, &parts))
		strftime(date.text, sizeof(date.text), "%a %b %e %H:%M:%S %Z %Y", &parts);
	return date;
}

static void add_fact(struct buffer *out, const char *before, const char *fact)
{
	if (!fact)
		return;
	buffer_add_string(out, before);
	escape_text(out, fact, strlen(fact));
}

static void add_buffer_sizes(struct buffer *out, const struct trace *trace)
{
	const char *size = trace_fact(trace, "buffer_kb"),
		   *overwrite = trace_fact(trace, "overwrite");
	uint64_t kb = size ? strtoull(size, NULL, 10) : 0, cpus = trace->info.cpus;
	uint64_t records = (kb << 10) / KTRACER_RECORD_BYTES;

	if (trace_fact(trace, "records"))
		parse_uint(trace_fact(trace, "records"), &records);
	if (!kb) {
		buffer_add_string(out, "Buffers: none\n");
		return;
	}
	buffer_printf(out, "Buffers: %s, %" PRIu64 " traces per CPU\n",
		      overwrite && !strcmp(overwrite, "no") ? "linear" : "circular", records);
	buffer_printf(out, "CPUs: %" PRIu64 ", with room for %" PRIu64 " traces in all\n", cpus,
		      cpus * records);
	buffer_printf(out, "Memory: %.2f MB, %" PRIu64 " pages\n", (double)(kb * cpus) / 1024,
		      cpus * ((kb + PAGE_KB - 1) / PAGE_KB));
}

/* It has the date of the trace and not of the run, so that two runs give the same report. */
void dump_add_header(struct buffer *out, const struct trace *trace, const char *origin)
{
	const struct trace_info *info = &trace->info;

	add_fact(out, "ktracedump (ktrail " KTRAIL_VERSION "), reading ", origin);
	add_fact(out, ", instance ", trace_fact(trace, "instance"));
	if (trace_fact(trace, "boot"))
		buffer_add_string(out, ", from before the last reset");
	add_fact(out, "\nKernel: Linux ", info->kernel ? info->kernel : "of unknown version");
	add_fact(out, " ", info->machine);
	add_fact(out, " on ", info->host);
	if (info->wall_start)
		add_fact(out, "\nFirst record: ", date_text(info->wall_start / NS_PER_S).text);
	add_fact(out, "\nClock: ", info->clock ? info->clock : "unknown");
	buffer_add_string(out, ", 1.000 GHz, 1.000 ns per tick\n");
	add_buffer_sizes(out, trace);
}

void dump_add_columns(struct buffer *out, const struct dump_layout *layout)
{
	for (size_t i = 0; i < DUMP_COLUMNS; i++)
		if (layout->shown[i])
			buffer_printf(out, "F %2zu %-8s %-45s %s\n", i + 1, dump_columns[i].name,
				      dump_columns[i].about, dump_columns[i].format);
}

void dump_add_functions(struct buffer *out, char *names)
{
	size_t count = 0;

	for (const char *at = names; *at; at++)
		count += *at == '\n';
	buffer_printf(out, "C Selected functions: %zu\n", count);
	for (const char *line; (line = next_line(&names));) {
		add_fact(out, "L ", line);
		buffer_add_char(out, '\n');
	}
}

struct printer {
	const struct dump_layout *layout;
	struct call_records *records;
	struct buffer cell, other;
	int widths[DUMP_COLUMNS]; /* negative to align on the left */
};

static void printer_free(struct printer *printer)
{
	buffer_free(&printer->cell);
	buffer_free(&printer->other);
}

static const char *text_of(const struct printer *printer, struct buffer *cell,
			   const struct dump_column *column, const struct call_record *record)
{
	cell->size = 0;
	dump_column_add(cell, column, printer->records, record);
	return buffer_string(cell);
}

static bool passes(struct printer *printer, const struct call_record *record)
{
	for (size_t i = 0; i < printer->layout->filters.count; i++) {
		const struct dump_filter *filter = printer->layout->filters.items[i];
		const char *text = text_of(printer, &printer->cell, filter->column, record);

		if (!regexec(&filter->regex, text, 0, NULL, 0) == filter->inverted)
			return false;
	}
	return true;
}

static int in_report_order(const void *a, const void *b, void *context)
{
	const struct call_record *left = a, *right = b;
	struct printer *printer = context;
	const struct dump_column *column = printer->layout->order;
	uint64_t left_key = left->cpu, right_key = right->cpu;
	int order;

	if (!column || (dump_column_key(column, printer->records, left, &left_key) &&
			dump_column_key(column, printer->records, right, &right_key)))
		order = COMPARE(left_key, right_key);
	else
		order = strcmp(text_of(printer, &printer->cell, column, left),
			       text_of(printer, &printer->other, column, right));
	if (!order)
		return COMPARE(left->sequence, right->sequence);
	return printer->layout->descending ? -order : order;
}

/* The titles if `record` is NULL. */
static void add_line(struct printer *printer, struct buffer *out, const struct call_record *record)
{
	size_t padding = 0;

	for (size_t i = 0; i < DUMP_COLUMNS; i++) {
		if (!printer->layout->shown[i])
			continue;
		const char *text =
			record ? text_of(printer, &printer->cell, &dump_columns[i], record)
			       : dump_columns[i].name;
		size_t length = strlen(text), width = (size_t)abs(printer->widths[i]);
		size_t spare = width - MIN(length, width);
		bool left = printer->widths[i] < 0;

		buffer_add_repeated(out, ' ', padding + (left ? 0 : spare));
		buffer_add(out, text, length);
		padding = 1 + (left ? spare : 0);
	}
	buffer_add_char(out, '\n');
}

static int print_section(struct printer *printer, struct output *out, size_t first, size_t end,
			 struct error *err)
{
	const struct call_record *records = printer->records->all.items;

	if (printer->layout->order)
		buffer_printf(&out->buffer, "C All Spus, by %s; %zu traces\n",
			      printer->layout->order->name, end - first);
	else if (first < end)
		buffer_printf(&out->buffer, "C Spu %u; %zu traces\n", records[first].cpu,
			      end - first);
	if (!first) {
		dump_add_columns(&out->buffer, printer->layout);
		buffer_add_string(&out->buffer, "#\n");
	}
	add_line(printer, &out->buffer, NULL);
	for (size_t i = first; i < end; i++) {
		add_line(printer, &out->buffer, &records[i]);
		if (output_step(out, err) < 0)
			return -1;
	}
	return 0;
}

int dump_print_records(struct output *out, const struct dump_layout *layout,
		       struct call_records *records, struct error *err)
{
	AUTO_VALUE(printer_free) struct printer printer = { layout, records };
	struct call_record *all = records->all.items;
	size_t count = 0, first = 0;

	buffer_printf(&out->buffer, "Q %zu traces gathered\n", records->all.count);
	for (size_t i = 0; i < DUMP_COLUMNS; i++)
		printer.widths[i] = (int)strtol(
			dump_columns[i].format + strspn(dump_columns[i].format, "%#"), NULL, 10);
	for (size_t i = 0; i < records->all.count; i++)
		if (passes(&printer, &all[i]))
			all[count++] = all[i];
	if (count)
		qsort_r(all, count, sizeof(*all), in_report_order, &printer);
	do {
		size_t end = first;

		while (end < count && (layout->order || all[end].cpu == all[first].cpu))
			end++;
		if (print_section(&printer, out, first, end, err) < 0)
			return -1;
		first = end;
	} while (first < count);
	return 0;
}
