/*
 * Makes the kernel's binary records again from values that were read in a text, so that they go
 * through the same decoder, and the same mapping to built-in events, as those of a trace.dat.
 */
#pragma once

#include "ftrace/decoder.h"
#include "ftrace/line_head.h"

#define TEXT_VALUES_MAX 48

enum value_kind {
	VALUE_SIGNED,
	VALUE_UNSIGNED,
	VALUE_HEX,
	VALUE_DEVICE,
	VALUE_NAME, /* short, and it repeats */
	VALUE_TEXT,
	VALUE_ARGUMENTS, /* a system call's six */
};

struct text_value {
	enum value_kind kind;
	uint64_t number;
	struct cursor text;
	struct cursor field; /* its name, which only text_records_format needs */
};

struct text_values {
	unsigned count;
	struct text_value items[TEXT_VALUES_MAX];
	uint64_t arguments[SYSCALL_ARGS];
};

/* The decoder outlives it. */
struct text_records *text_records_create(struct ftrace_decoder *decoder);
void text_records_destroy(struct text_records *records);

/* The id of the format with these fields, which is added if it is new; 0 if there are too many. */
uint32_t text_records_format(struct text_records *records, struct cursor system, struct cursor name,
			     const struct text_values *values);
/* As ftrace_decoder_declare, and also for the formats that are yet to come. */
int text_records_declare(struct text_records *records, const char *pattern, struct error *err);
/* Appends the events of one record. */
void text_records_add(struct text_records *records, uint32_t format,
		      const struct text_values *values, const struct line_head *head,
		      struct batch *batch);
