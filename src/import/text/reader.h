/*
 * What all text formats share: the loop over the lines, and the account of those that gave no
 * event. A line is read, or it is skipped as prose, or it looks like an event and so is a loss.
 */
#pragma once

#include "event/source.h"
#include "import/importer.h"
#include "import/text/lines.h"

/* How much of a text, from its first event on, a format looks at before it begins. */
#define TEXT_SURVEY_BYTES (256 << 10)

enum text_line {
	LINE_READ,
	LINE_SKIPPED,
	LINE_UNREADABLE,
};

struct text_reader;

struct text_format {
	/* Whether a line is an event's, beyond doubt. */
	bool (*is_event)(struct cursor line);
	/* Whether a line that is no event was one, before it was cut or garbled. */
	bool (*resembles_event)(struct cursor line);
	/* `survey` is the start of the text. Fills in the trace's format and start. */
	struct text_reader *(*open)(struct trace *trace, struct cursor survey,
				    const struct import_options *options);
	/* Adds the line's events. It leaves no mark if the line is unreadable. */
	enum text_line (*read_line)(struct text_reader *reader, struct cursor line,
				    struct batch *batch);
	void (*close)(struct text_reader *reader);

	/* The rest are optional. */
	/* Whether the line adds to the event before it, which must be in the same batch. */
	bool (*continues)(struct text_reader *reader, struct cursor line);
	/* Before a batch is sorted and handed on. */
	void (*end_batch)(struct text_reader *reader, struct batch *batch, bool is_last);
	int (*declare)(struct text_reader *reader, const char *pattern, struct error *err);
};

extern const struct text_format ftrace_text_format, blkparse_text_format;

struct text_gap {
	const char *source;
	unsigned cpu;
	uint64_t count;
};

struct text_count {
	uint64_t lines, first;
};

/* The first member of a format's own state, which is released with free() after `close`. */
struct text_reader {
	struct source source;
	const struct text_format *format;
	struct input *in;
	struct text_lines lines;
	struct buffer joined;
	VECTOR(struct text_gap) gaps; /* they wait for the time of the next event */
	VECTOR(int64_t) cpu_times;    /* of each CPU's last event, plus 1 */
	int64_t last_time;
	struct text_count skipped, unreadable, backwards;
	bool elided; /* a line such as "[...]" has followed the last event */
};

/* Events are missing here. `count` is 0 if it is not known, and `cpu` may be CPU_UNKNOWN. */
void text_add_gap(struct text_reader *reader, const char *source, unsigned cpu, uint64_t count);
/* Call before adding a line's events. Returns false if they are to be left out. */
bool text_arrive(struct text_reader *reader, struct batch *batch, unsigned cpu, int64_t time);
