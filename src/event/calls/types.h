/*
 * The types of every system call's arguments and result. Calls are known by name here, which is
 * the same on every machine. Capture asks what to read for --decode, and readers how to show it.
 */
#pragma once

#include "base/language.h"
#include "event/calls/arg_types.h"

#define TMPFILE_BIT 020000000 /* O_TMPFILE is this and O_DIRECTORY */

struct call_type {
	const char *name;
	uint8_t types[CALL_ARGUMENTS + 1]; /* enum arg_type; the last is the result's */
};

/* A call that the table lacks has six arguments in hexadecimal, and no name. */
const struct call_type *call_type_find(const char *name);
unsigned call_type_count(const struct call_type *call);
/* The type of an argument, given all of them. ARG_NONE if this use of the call ignores it. */
enum arg_type call_type_of(const struct call_type *call, const uint64_t *args, unsigned index);
/* The index of the first argument that is a descriptor, not counting directories; or -1. */
int call_descriptor_index(const struct call_type *call);

static inline bool arg_is_descriptor(enum arg_type type)
{
	return type >= ARG_FD && type <= ARG_FD_CONNECTING;
}
