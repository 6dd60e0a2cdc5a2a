/* The recorder's side of the programs' maps about cgroups. Each `map` is a descriptor. */
#pragma once

#include "capture/bpf/paths.h"
#include "capture/cgroups/chosen.h"

int cgroup_map_choose(int map, const struct chosen_cgroups *chosen, struct error *err);
/* The path of a group that the task iterator has met, or STRING_EMPTY. */
string_id cgroup_map_found(int map, struct paths *paths, uint64_t key);
