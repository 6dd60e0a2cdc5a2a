/* One value as text, JSON or CSV, by its kind. */
#pragma once

#include "event/batch.h"

/* In the order of the choices of --format and --clock. */
enum format {
	FORMAT_TEXT,
	FORMAT_JSON,
	FORMAT_CSV
};
enum time_style {
	TIME_RELATIVE,
	TIME_RAW,
	TIME_WALL
};

struct style {
	const struct trace *trace;
	enum format format;
	enum time_style time; /* for text; JSON and CSV always have the source's own clock */
	bool colour;
};

#define COLOUR_RESET "\033[0m"
#define COLOUR_BOLD "\033[1m"
#define COLOUR_DIM "\033[2m"
#define COLOUR_RED "\033[31m"
#define COLOUR_YELLOW "\033[33m"
#define COLOUR_CYAN "\033[36m"

static inline void add_colour(struct buffer *out, const struct style *style, const char *colour)
{
	if (style->colour)
		buffer_add_string(out, colour);
}

/* The most that one number takes, with what writing it may scribble on. */
#define NUMBER_ROOM 80

/* A time for people; `width` is that of the whole seconds. */
char *put_time(char *at, const struct style *style, int64_t time, unsigned width);
/* A value whose kind is neither a name nor a blob. */
char *put_number(char *at, const struct style *style, enum field_kind kind, uint64_t value);
/* A FIELD_STACK of style->trace: a list in JSON, and elsewhere joined by '<'. */
void add_stack(struct buffer *out, const struct style *style, uint64_t value);
/* Any other name or blob, escaped. In text it is quoted unless it is `bare`. */
void add_text(struct buffer *out, const struct style *style, enum field_kind kind, struct text text,
	      bool bare);
/* A value of any kind from a batch. */
void add_value(struct buffer *out, const struct style *style, const struct batch *batch,
	       const struct field *field, uint64_t value);
