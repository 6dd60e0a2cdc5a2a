/*
 * What is known of a system call besides its name and times: its arguments as text, its files and
 * its peer. They come from --decode or, without it, from the file event that follows the return.
 */
#pragma once

#include "event/calls/arguments.h"

/* The fields of `syscalls` that these fill in. Those of `unfinished` are a part of them. */
#define CALL_DETAIL_FIELDS (BIT(RESULT_SYSCALLS_FIELDS) - BIT(SYSCALLS_FD))

/* The events of one call. `rows` is NULL in a row that is not there. */
struct call_events {
	string_id name;
	const struct batch *entry_batch, *batch;
	struct row entry, returned, file;
};

/* The texts are borrowed from the events. An empty one is not known. */
struct call_details {
	struct call_arguments arguments;
	struct text objects[CALL_OBJECTS];
	string_id user_stack;
	bool began_earlier;
};

/* Set `trace`, and zero the rest. */
struct call_describer {
	struct trace *trace;
	VECTOR(const struct call_type *) types; /* by the string_id of a name */
	const struct arch *arch;
	uint32_t schema_version;
	int entry_stack, return_stack; /* the index of `user_stack`, or -1 */
	struct buffer annotated, text;
};

/* Subscribes to what these fields of `syscalls` are made from. */
void call_details_want(struct trace *trace, uint64_t fields);
/* Whether they take paths from file events, which must then be in the batch of their return. */
bool call_details_use_files(const struct trace *trace);

void call_details_read(struct call_describer *describer, const struct call_events *events,
		       struct call_details *details);
/* Sets `fields` in a row of `syscalls` or `unfinished`, as far as they are known. */
void call_describe(struct call_describer *describer, const struct call_events *events,
		   uint64_t fields, struct batch *batch, struct row row);

void call_describer_forget(struct call_describer *describer);
void call_describer_free(struct call_describer *describer);
