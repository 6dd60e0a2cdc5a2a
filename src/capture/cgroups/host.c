/* Finds the host's root and its cgroup mounts. */
#include "capture/cgroups/host.h"

#include <mntent.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/memory.h"

#define FIRST_PROCESS_ROOT "/proc/1/root"

const char *host_root(void)
{
	return access(FIRST_PROCESS_ROOT "/", X_OK) == 0 ? FIRST_PROCESS_ROOT : "";
}

static char *find_mount(const char *table, const char *root, const char *type)
{
	FILE *mounts = setmntent(table, "re");
	char *folder = NULL;

	if (!mounts)
		return NULL;
	for (const struct mntent *mount; !folder && (mount = getmntent(mounts));)
		if (!strcmp(mount->mnt_type, type))
			folder = memory_format("%s%s", root, mount->mnt_dir);
	endmntent(mounts);
	return folder;
}

static char *mount_of_type(const char *type)
{
	const char *root = host_root();
	char *folder = *root ? find_mount("/proc/1/mounts", root, type) : NULL;

	return folder ? folder : find_mount("/proc/self/mounts", "", type);
}

bool host_has_only_cgroup_v1(void)
{
	AUTO(free) char *unified = mount_of_type("cgroup2");
	AUTO(free) char *legacy = unified ? NULL : mount_of_type("cgroup");

	return legacy;
}

char *host_cgroup_folder(struct error *err)
{
	char *folder = mount_of_type("cgroup2");

	if (folder)
		return folder;
	if (host_has_only_cgroup_v1())
		error_set(err,
			  "this host has only cgroup v1, and ktrail needs cgroup v2 (boot with "
			  "systemd.unified_cgroup_hierarchy=1, or use -p)");
	else
		error_set(err, "no cgroup v2 hierarchy is mounted (mount -t cgroup2 none "
			       "/sys/fs/cgroup)");
	return NULL;
}
