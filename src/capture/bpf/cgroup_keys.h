/* The keys and values of the maps about cgroups, for both the programs and the recorder. */
#pragma once

#include <linux/types.h>

#define CGROUP_PATH_BYTES 1024
#define CGROUP_NAME_BYTES 184

/*
 * A group of the scope, as its parent's id and its own name. That still fits when a service or a
 * container restarts and its group is made anew. The root has its own id, and no name.
 */
struct cgroup_key {
	__u64 id;
	char name[CGROUP_NAME_BYTES]; /* filled up with zeroes; a longer one is cut */
};

/* A path that the task iterator has met, laid out as in a RECORD_PATH. */
struct found_cgroup {
	__u32 bytes, flags;
	char names[CGROUP_PATH_BYTES];
};
