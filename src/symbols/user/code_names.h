/* All that one program or library, with its debug files, can say about its addresses. */
#pragma once

#include <sys/types.h>

#include "symbols/user/go_table.h"

#define FILE_OWNERS 2

/* Where a file came from, which is where to look for its debug file. */
struct file_origin {
	const char *path;
	pid_t pids[FILE_OWNERS]; /* of processes whose root may hold it; or 0 */
};

struct code_name {
	char *function, *file; /* either may be NULL */
	uint32_t line;
};

/* The innermost first: several where calls were inlined, and none if nothing is known. */
struct code_name_list {
	struct code_name *items;
	size_t count, capacity;
};

/* Takes the file over; the table must outlive the result. This may take seconds. */
struct code_names *code_names_open(struct elf_file file, const struct file_origin *origin,
				   const struct go_table *go);
void code_names_close(struct code_names *names);

struct code_name_list code_names_find(const struct code_names *names, uint64_t address);
void code_name_list_free(struct code_name_list *list);
