/* A system call's arguments and result as text, in the notation of strace. */
#pragma once

#include "arch/arch.h"
#include "event/batch.h"
#include "event/calls/types.h"

struct call_arguments {
	const struct call_type *type;
	uint64_t values[CALL_ARGUMENTS];
	unsigned count; /* how many of them the trace has */
	/* What --decode found behind each argument and the result, ready to be shown; or empty. */
	struct text decoded[CALL_ARGUMENTS + 1];
};

/* What a call is about. */
enum call_object {
	CALL_PATH,
	CALL_PATH2,
	CALL_LOCAL,
	CALL_PEER,
	CALL_OBJECTS,
};

/*
 * Takes in a field `decoded`: an item for each argument, the result and each object. Those that
 * are empty, or missing at the end, leave what is there.
 */
void arguments_take_decoded(struct call_arguments *call, struct text objects[CALL_OBJECTS],
			    struct text list);
/* As in `AT_FDCWD, "a", O_RDONLY`. `arch` is that of the trace, and may be NULL. */
void arguments_add(struct buffer *out, const struct arch *arch, const struct call_arguments *call);
/* One value that has nothing decoded behind it. */
void argument_add(struct buffer *out, const struct arch *arch, enum arg_type type, uint64_t value);
/* The first descriptor among the arguments, or else the first directory. Returns false if none. */
bool arguments_descriptor(const struct call_arguments *call, int32_t *fd);
