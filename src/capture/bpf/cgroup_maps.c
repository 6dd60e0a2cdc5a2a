/* Fills and reads the maps of programs/cgroup.bpf.c. */
#include "capture/bpf/cgroup_maps.h"

#include <bpf/bpf.h>

#include "capture/bpf/cgroup_keys.h"

int cgroup_map_choose(int map, const struct chosen_cgroups *chosen, struct error *err)
{
	for (size_t i = 0; i < chosen->count; i++) {
		const struct chosen_cgroup *group = &chosen->items[i];
		const char *slash = strrchr(group->path, '/');
		struct cgroup_key key = { slash ? group->parent_id : group->id };
		const __u8 present = true;

		if (slash)
			memcpy(key.name, slash + 1, strnlen(slash + 1, sizeof(key.name) - 1));
		if (bpf_map_update_elem(map, &key, &present, BPF_ANY) < 0)
			return error_errno(err, "adding the cgroup %s to the scope", group->path);
	}
	return 0;
}

string_id cgroup_map_found(int map, struct paths *paths, uint64_t key)
{
	struct found_cgroup found = { 0 };

	if (bpf_map_lookup_elem(map, &key, &found) < 0)
		return STRING_EMPTY;
	return paths_join(paths, found.names, found.bytes, found.flags);
}
