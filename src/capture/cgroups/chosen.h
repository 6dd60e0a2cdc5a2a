/* The cgroups that --cgroup names on this machine. */
#pragma once

#include "capture/cgroups/containers.h"

struct chosen_cgroup {
	char *folder;
	const char
		*path; /* the end of `folder`: "/system.slice/cron.service", or "" for the root */
	uint64_t id, parent_id;
};

struct chosen_cgroups {
	struct chosen_cgroup *items;
	size_t count, capacity;
};

/* Adds the topmost groups that each word names. A word that names none is an error. */
int cgroups_choose(struct chosen_cgroups *chosen, const struct words *words,
		   struct containers *containers, struct error *err);
void chosen_cgroups_free(struct chosen_cgroups *chosen);

/* Calls `found` for each process that is now in the group or below it. */
void cgroup_each_process(const struct chosen_cgroup *group, void (*found)(void *context, int pid),
			 void *context);
