/* What the commands that print answers share: --interval, --top, --by, and the way to a table. */
#pragma once

#include "answers/answer.h"
#include "cli/reading.h"

#define TOP_UNSET UINT64_MAX
#define BY_UNSET (-1)

/* The struct of such a command, or its first member. Its defaults are ANSWER_DEFAULTS. */
struct answer_args {
	struct read_options read;
	int64_t interval_ns;
	uint64_t top;
	int by; /* an enum grouping_key */
};

#define ANSWER_DEFAULTS .top = TOP_UNSET, .by = BY_UNSET

extern const struct option_row interval_option_rows[], by_option_rows[];

/* Without --by, text goes by process, and JSON and CSV by task. */
enum grouping_key grouping_chosen(int by, enum format format);
struct answer_options answer_options_for(struct reading *reading, const struct answer_args *args);
/* --top, or else `text_rows` for text on standard output. SIZE_MAX for all. */
size_t rows_to_show(const struct answer_args *args, size_t text_rows);
/* Prints each line, as of a finished answer's notes, as a message. */
void tell_notes(struct buffer *notes);
/* For --section. `takes`, unless NULL, narrows the sections of a summary. */
int check_section_names(const struct words *names, bool (*takes)(const struct question *),
			struct error *err);

struct presentation {
	const char *title;    /* of the live view, or NULL if this answer has none */
	size_t text_rows;     /* the default of --top for text on standard output; 0 for all */
	bool ticks_when_live; /* has intervals on live input even without a terminal */
	bool with_section;    /* JSON and CSV have the key `section` */
	bool short_csv;       /* without --by, CSV has no COLUMN_LATE */
};

/*
 * A whole command that answers one question: as a table, as a table for each interval, or in the
 * live view. Returns the exit status.
 */
int answer_command(struct answer_args *args, const char *section, const struct presentation *how,
		   struct error *err);
