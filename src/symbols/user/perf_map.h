/* The names that a JIT gives its code, in /tmp/perf-PID.map. The file grows as the JIT works. */
#pragma once

#include <sys/types.h>

#include "base/cursor.h"

struct perf_map *perf_map_create(void);
void perf_map_destroy(struct perf_map *map);

/*
 * Reads what the process's file has gained. `inner_pid` is in the process's own namespace. A file
 * from before `born`, in nanoseconds since 1970, was left by an earlier process with that pid.
 */
void perf_map_update(struct perf_map *map, pid_t pid, pid_t inner_pid, int64_t born);
/* Takes in more of the file's text, which may end within a line. */
void perf_map_add(struct perf_map *map, struct cursor text);
/* The latest name for the address, good until the map next grows; or NULL. */
const char *perf_map_find(struct perf_map *map, uint64_t address);
