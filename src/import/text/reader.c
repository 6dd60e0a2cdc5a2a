/* Recognises a tracer's text among prose, and runs its format over the lines. */
#include "import/text/reader.h"

#include <inttypes.h>

#include "base/scan.h"
#include "base/units.h"

/* How far into a text its first event may lie: a console's log begins with the boot. */
#define PROSE_BYTES_MAX (16 << 20)
#define BATCH_LINES 2048
/* A mail program breaks an event's line into no more pieces than this. */
#define WRAPPED_LINES_MAX 6
#define UNREADABLE_SHOWN 3
/* Times are rounded, and a call's return is worked out from its duration. */
#define TIME_SLACK_NS (2 * NS_PER_US)
/* An archive's header begins with text too, but has a NUL by then. */
#define BINARY_TEST_BYTES 256

static const struct text_format *const formats[] = { &ftrace_text_format, &blkparse_text_format };

static struct text_reader *reader_of(struct source *source)
{
	return CONTAINER_OF(source, struct text_reader, source);
}

static void count_line(struct text_count *count, uint64_t number)
{
	if (!count->lines++)
		count->first = number;
}

void text_add_gap(struct text_reader *reader, const char *source, unsigned cpu, uint64_t count)
{
	struct text_gap *last =
		reader->gaps.count ? &reader->gaps.items[reader->gaps.count - 1] : NULL;

	if (last && !strcmp(last->source, source) && last->cpu == cpu && !last->count == !count)
		last->count += count;
	else if (reader->gaps.count <= CPUS_MAX)
		*VECTOR_ADD(reader->gaps) = (struct text_gap){ source, cpu, count };
}

static void add_gaps(struct text_reader *reader, struct batch *batch, int64_t time)
{
	for (size_t i = 0; i < reader->gaps.count; i++) {
		const struct text_gap *gap = &reader->gaps.items[i];
		int64_t since = reader->last_time;

		if (gap->cpu != CPU_UNKNOWN) {
			since = *VECTOR_AT(reader->cpu_times, gap->cpu);
			since = since ? since - 1 : TIME_MIN;
		}
		batch_add_lost(batch, time, gap->cpu, gap->source, MIN(since, time), gap->count);
	}
	reader->gaps.count = 0;
}

bool text_arrive(struct text_reader *reader, struct batch *batch, unsigned cpu, int64_t time)
{
	struct trace_info *info = &batch->trace->info;
	size_t slot = MIN(cpu, CPUS_MAX);

	if (UNLIKELY(time < *VECTOR_AT(reader->cpu_times, slot) - TIME_SLACK_NS)) {
		count_line(&reader->backwards, reader->lines.number);
		return false;
	}
	if (UNLIKELY(reader->elided)) {
		reader->elided = false;
		text_add_gap(reader, "file", CPU_UNKNOWN, 0);
	}
	if (UNLIKELY(reader->gaps.count))
		add_gaps(reader, batch, time);
	reader->cpu_times.items[slot] = time + 1;
	reader->last_time = MAX(reader->last_time, time);
	if (UNLIKELY(cpu != CPU_UNKNOWN && cpu >= info->cpus))
		info->cpus = cpu + 1;
	return true;
}

/* "...", "[...]", "<snip>": the author has cut lines out. */
static bool is_elision(struct cursor line)
{
	size_t dots = 0;

	if (cursor_left(&line) < 24 && (scan_past(&line, "snip") || scan_past(&line, "SNIP") ||
					scan_past(&line, "\xe2\x80\xa6")))
		return true;
	for (uint8_t byte; cursor_u8(&line, &byte); dots += byte == '.')
		if (!byte || !strchr(". \t[]()<>", byte))
			return false;
	return dots >= 2;
}

static void skip_line(struct text_reader *reader, struct cursor line)
{
	struct cursor rest = line;
	uint64_t count;

	count_line(&reader->skipped, reader->lines.number);
	if (reader->last_time == TIME_MIN)
		return;
	/* The console could not keep up. Not all that it dropped need have been events. */
	if (is_elision(line) || (scan_past(&rest, "** ") && scan_uint(&rest, &count) &&
				 scan_text(&rest, " printk mes")))
		reader->elided = true;
}

/* Tries the line again with those that follow it, in case a mail program has wrapped it. */
static bool read_wrapped(struct text_reader *reader, struct cursor line, struct batch *batch)
{
	reader->joined.size = 0;
	buffer_add(&reader->joined, line.at, cursor_left(&line));
	for (int i = 1; i < WRAPPED_LINES_MAX && text_lines_next(&reader->lines, &line); i++) {
		line = scan_trimmed(line);
		if (!cursor_left(&line) || reader->format->is_event(reader->lines.last) ||
		    reader->format->resembles_event(line)) {
			text_lines_unread(&reader->lines);
			break;
		}
		buffer_add_char(&reader->joined, ' ');
		buffer_add(&reader->joined, line.at, cursor_left(&line));
		if (reader->format->read_line(reader, buffer_cursor(&reader->joined), batch) ==
		    LINE_READ)
			return true;
	}
	return false;
}

static void read_line(struct text_reader *reader, struct cursor line, struct batch *batch)
{
	uint64_t number = reader->lines.number;
	enum text_line result = reader->format->read_line(reader, line, batch);

	if (LIKELY(result == LINE_READ) || !cursor_left(&line))
		return;
	if (result == LINE_SKIPPED && !reader->format->resembles_event(line)) {
		skip_line(reader, line);
		return;
	}
	if (read_wrapped(reader, line, batch))
		return;
	count_line(&reader->unreadable, number);
	text_add_gap(reader, "file", CPU_UNKNOWN, 1);
	if (reader->unreadable.lines <= UNREADABLE_SHOWN)
		trace_damaged(batch->trace,
			      "%s: line %" PRIu64 " looks like an event, but cannot be read",
			      reader->in->name, number);
}

static void tell_count(struct text_reader *reader, const struct text_count *count, const char *fact,
		       const char *one, const char *several)
{
	if (!count->lines)
		return;
	trace_set_fact(reader->source.trace, fact, count_text(count->lines).text);
	if (count->lines == 1)
		trace_warn(reader->source.trace, "%s: 1 line %s (line %" PRIu64 ")",
			   reader->in->name, one, count->first);
	else
		trace_warn(reader->source.trace, "%s: %s lines %s (the first is line %" PRIu64 ")",
			   reader->in->name, count_text(count->lines).text, several, count->first);
}

static void finish(struct text_reader *reader, struct batch *batch)
{
	add_gaps(reader, batch, MAX(reader->last_time, batch->trace->info.start));
	tell_count(reader, &reader->skipped, "lines skipped", "is no event, and was skipped",
		   "are no events, and were skipped");
	if (reader->unreadable.lines > UNREADABLE_SHOWN)
		tell_count(reader, &reader->unreadable, "lines unreadable", "",
			   "in all cannot be read");
	tell_count(reader, &reader->backwards, "lines out of order",
		   "goes back in time, and was left out",
		   "go back in time, as a second trace or a repeated quotation does, and were left "
		   "out; to read them, give them alone");
	if (reader->backwards.lines)
		batch->trace->info.damaged = true;
}

static int text_next(struct source *source, struct batch *batch, struct error *err)
{
	struct text_reader *reader = reader_of(source);
	const struct text_format *format = reader->format;
	struct cursor line;
	bool more = true;

	if (!reader->lines.in)
		text_lines_open(&reader->lines, reader->in);
	for (unsigned count = 0; !count || !text_lines_would_wait(&reader->lines); count++) {
		more = text_lines_next(&reader->lines, &line);
		if (!more)
			break;
		if (count >= BATCH_LINES && (count >= 2 * BATCH_LINES || !format->continues ||
					     !format->continues(reader, line))) {
			text_lines_unread(&reader->lines);
			break;
		}
		read_line(reader, line, batch);
	}
	if (format->end_batch)
		format->end_batch(reader, batch, !more);
	if (!more)
		finish(reader, batch);
	batch_sort(batch, 0);
	/* The trace ends with its last line, even if that was not wanted. */
	if (reader->last_time != TIME_MIN)
		batch->watermark = reader->last_time - (more ? TIME_SLACK_NS : 0);
	return more;
}

static int text_declare(struct source *source, const char *pattern, struct error *err)
{
	struct text_reader *reader = reader_of(source);

	return reader->format->declare ? reader->format->declare(reader, pattern, err) : 0;
}

static void text_close(struct source *source)
{
	struct text_reader *reader = reader_of(source);

	reader->format->close(reader);
	text_lines_free(&reader->lines);
	buffer_free(&reader->joined);
	VECTOR_FREE(reader->gaps);
	VECTOR_FREE(reader->cpu_times);
	free(reader);
}

/* Also tells how much of the text it took to reach the first event. */
static const struct text_format *format_in(struct cursor text, size_t *size)
{
	AUTO_VALUE(text_lines_free) struct text_lines lines;
	struct cursor line;

	text_lines_over(&lines, text);
	while (text_lines_next(&lines, &line)) {
		*size = (size_t)(lines.window.at - text.at);
		for (size_t i = 0; i < ARRAY_COUNT(formats); i++)
			if (formats[i]->is_event(line))
				return formats[i];
	}
	return NULL;
}

static bool begins_as_text(struct input *in)
{
	struct cursor head = input_peek(in, 1);
	size_t size = MIN(cursor_left(&head), BINARY_TEST_BYTES), controls = 0;

	for (size_t i = 0; i < size; i++)
		controls += head.at[i] < ' ' && (!head.at[i] || !strchr("\t\n\r\033", head.at[i]));
	return size && controls <= size / 32 &&
	       !(size > 100 && memchr(head.at + 100, 0, size - 100));
}

static const struct text_format *find_format(struct input *in, size_t *size)
{
	if (!begins_as_text(in))
		return NULL;
	for (size_t wanted = TEXT_LINE_MAX; wanted <= PROSE_BYTES_MAX;) {
		const struct text_format *format = format_in(text_peek_lines(in, wanted), size);
		struct cursor held = input_peek(in, 1);

		if (format || (in->ended && cursor_left(&held) <= wanted))
			return format;
		if (cursor_left(&held) >= wanted)
			wanted *= 4;
		else
			input_peek(in, cursor_left(&held) + 1);
	}
	return NULL;
}

static bool text_recognises(struct input *in)
{
	size_t size;

	return find_format(in, &size);
}

static struct source *text_open(struct trace *trace, struct input *const *inputs, size_t count,
				const struct import_options *options, struct error *err)
{
	static const struct source_ops ops = { .next = text_next,
					       .declare = text_declare,
					       .close = text_close };
	size_t size = 0;
	const struct text_format *format = count == 1 ? find_format(inputs[0], &size) : NULL;

	if (!format) {
		error_set(err, "%s and %s are not one recording: a trace in text is read alone",
			  inputs[0]->name, inputs[count - 1]->name);
		return NULL;
	}
	if (options->instance) {
		error_usage(err, "%s is text, which is read whole; --instance is for a trace.dat",
			    inputs[0]->name);
		return NULL;
	}
	struct text_reader *reader =
		format->open(trace, text_peek_lines(inputs[0], size + TEXT_SURVEY_BYTES), options);

	reader->source = (struct source){ .ops = &ops, .trace = trace };
	reader->format = format;
	reader->in = inputs[0];
	reader->last_time = TIME_MIN;
	return &reader->source;
}

static const struct importer text_importer = {
	.name = "text",
	.recognises = text_recognises,
	.open = text_open,
	.one_file = true,
	.is_text = true,
};
REGISTER(importers, text_importer);
