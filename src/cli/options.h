/* Options as tables. Parsing, help and completion all come from the same rows. */
#pragma once

#include "base/error.h"
#include "base/vector.h"

enum option_kind {
	OPTION_FLAG,     /* bool */
	OPTION_TEXT,     /* const char * */
	OPTION_WORDS,    /* struct words; may be repeated */
	OPTION_LIST,     /* the same, and split at commas */
	OPTION_NUMBER,   /* uint64_t */
	OPTION_SIZE,     /* uint64_t; not 0 */
	OPTION_DURATION, /* int64_t nanoseconds; not 0 */
	OPTION_OFFSET,   /* the same, and may be 0 */
	OPTION_CHOICE,   /* an int or an enum: the index among `choices` */
};

struct option_row {
	const char *name;
	char letter; /* or 0 */
	enum option_kind kind;
	size_t offset;     /* in the group's struct */
	const char *value; /* what help calls its value; completion knows FILE, EVENTS and DEVICE */
	const char *help;
	const char *const *choices; /* ends in NULL */
};

/* Rows end in one without a name, and groups in one without rows. */
struct option_group {
	const char *title;
	const struct option_row *rows;
	size_t offset; /* in the command's struct */
};

/* The first member of each command's struct. */
struct operands {
	struct words words;
	char **command; /* what follows "--", ending in NULL; or NULL */
	bool help;
	VECTOR(char *) owned;
};

/* Options and operands may be mixed. Where two groups have an option, the first one's counts. */
int options_parse(const struct option_group *groups, char **argv, struct operands *args,
		  struct error *err);
void options_free(const struct option_group *groups, struct operands *args);
/* The row that a long option means, or NULL. */
const struct option_row *options_find(const struct option_group *groups, const char *name);
