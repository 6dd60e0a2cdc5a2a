/* Where a process has code, and from which module. */
#pragma once

#include "base/vector.h"
#include "symbols/user/modules.h"
#include "symbols/user/perf_map.h"

/* What an exec sets and nothing else changes: it tells one program in a process from the next. */
struct exec_layout {
	uint64_t code_start, code_end, stack_start;
};

struct code_mapping {
	uint64_t start, end, offset;
	struct module *module; /* NULL for code that has no file, as a JIT's */
};

struct address_space {
	pid_t pids[FILE_OWNERS]; /* the process and its parent, as we see them; or 0 */
	pid_t inner_pid;
	int64_t born; /* in nanoseconds since 1970 */
	struct exec_layout layout;
	VECTOR(struct code_mapping) mappings; /* in order, and apart */
	int64_t proc_read_at;                 /* on the monotonic clock; 0 for never */
	struct perf_map *perf_map;
	int64_t perf_map_read_at;
};

/* Forgets all mappings. A zeroed space is as empty. */
void address_space_clear(struct address_space *space);
/* Gives an empty space the mappings of the one that it was forked from. */
void address_space_inherit(struct address_space *space, const struct address_space *parent);

/* Replaces whatever was in that range. */
void address_space_map(struct address_space *space, struct code_mapping mapping);
void address_space_unmap(struct address_space *space, uint64_t start, uint64_t end);
const struct code_mapping *address_space_find(const struct address_space *space, uint64_t address);

/*
 * Fills the gaps between the known mappings from /proc, if the process still has the same layout.
 * A space that has no layout yet takes the process's.
 */
void address_space_read_proc(struct address_space *space, struct modules *modules);
