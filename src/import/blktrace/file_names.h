/* What the names of a set of blktrace files say: NAME.blktrace.CPU. Records outrank them. */
#pragma once

#include "base/input.h"
#include "event/trace.h"

struct file_name {
	const char *path;
	size_t stem_length; /* up to ".blktrace." */
	unsigned cpu;
	const char *suffix; /* such as ".gz" */
};

bool file_name_parse(const char *path, struct file_name *name);
/* Warns of CPUs whose files are missing from the set, and sets the trace's number of CPUs. */
void file_names_check(struct trace *trace, struct input *const *inputs, size_t count);
/* Takes a file's NAME as that of the device whose records it holds. */
void file_name_to_device(struct trace *trace, const char *path, uint64_t device);
