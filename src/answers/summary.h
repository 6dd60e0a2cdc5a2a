/* Where the time went: totals by system call, task, file and function, and the slowest calls. */
#pragma once

#include "answers/io/disks.h"
#include "answers/io/usage.h"

struct syscall_total {
	string_id name;
	uint64_t calls, errors, total_ns, max_ns;
};

struct task_total {
	task_info_id task_info; /* as it was in its last call */
	uint64_t calls, errors, total_ns;
};

struct file_total {
	string_id path;
	uint64_t opens, reads, writes, syncs, read_bytes, write_bytes, total_ns;
};

/* `calls` counts entries, and `returns` those that were paired, which the times are of. */
struct function_total {
	string_id name;
	uint64_t calls, returns, total_ns, own_ns, max_ns;
};

struct slow_call {
	int64_t time;
	uint64_t duration_ns, ret;
	bool has_ret, is_function;
	string_id name;
	task_info_id task_info;
};

/* Set `slowest_count`, and zero the rest. The vectors are for reading after summary_finish. */
struct summary {
	size_t slowest_count;
	VECTOR(struct syscall_total) syscalls;   /* by total time */
	VECTOR(struct task_total) tasks;         /* by total time */
	VECTOR(struct file_total) files;         /* by bytes moved */
	VECTOR(struct function_total) functions; /* by total time, or else by calls */
	VECTOR(struct slow_call) slowest;

	/* After summary_want_disks. */
	const struct disk *disks;
	const struct usage_row *disk_files;
	size_t disk_count, disk_file_count;

	struct disk_totals *disk_totals;
	struct usage *disk_usage;
	uint64_t slow_bar_ns;
	struct name_places {
		VECTOR(uint32_t) by_name; /* a place in the vector, plus 1 */
	} syscall_places, file_places, function_places;
};

/* Asks for the sections' events. `has`, unless NULL, says which events may be asked for. */
void summary_want(struct pipeline *pipeline, bool (*has)(const void *context, type_id type),
		  const void *context);
/* Adds the sections on disks, and on the files whose bytes reached them. */
void summary_want_disks(struct summary *summary, struct pipeline *pipeline, struct trace *trace);
void summary_add(struct summary *summary, const struct batch *batch);
void summary_finish(struct summary *summary);
void summary_free(struct summary *summary);
