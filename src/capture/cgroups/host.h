/*
 * The host's files and its cgroup hierarchy. In a container that shares the host's pids they are
 * reached through the first process, because the container's own view shows only its own cgroup.
 */
#pragma once

#include "base/error.h"

/* What goes before an absolute path of the host's; perhaps "". */
const char *host_root(void);

/* The folder of the unified hierarchy, which the caller frees; or NULL and the reason. */
char *host_cgroup_folder(struct error *err);
/* Whether tasks are in cgroup v1 hierarchies alone, where the unified one says nothing of them. */
bool host_has_only_cgroup_v1(void);
