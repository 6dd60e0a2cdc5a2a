/* What the kernel keeps beside its buffers: the last names of tasks, and constant strings. */
#pragma once

#include "ftrace/handler.h"

#define FTRACE_COMM_SIZE 16

struct saved_task {
	int32_t pid;
	char comm[FTRACE_COMM_SIZE];
};

struct ftrace_saved {
	const struct ftrace_context *context;
	struct map by_tid, by_address; /* to an index plus 1 */
	VECTOR(struct saved_task) tasks;
	VECTOR(char *) strings;
};

void saved_free(struct ftrace_saved *saved);

void saved_add_task(struct ftrace_saved *saved, int32_t tid, int32_t pid, struct cursor comm);
/* Lines of a tid and then a name, or else a thread group. */
void saved_parse_tasks(struct ftrace_saved *saved, struct cursor text, bool names);
/* Who `tid` is at this time. One that is new gets its saved name and thread group. */
task_info_id saved_task_info(struct ftrace_saved *saved, int32_t tid, unsigned cpu, int64_t time);

void saved_parse_strings(struct ftrace_saved *saved, struct cursor text);
/* NULL if it is not known. */
const char *saved_string(struct ftrace_saved *saved, uint64_t address);
