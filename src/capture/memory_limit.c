/* Reads the limits of the memory controller, in either version of cgroups. */
#include "capture/memory_limit.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/textfile.h"
#include "capture/ftrace/files.h"

static const struct {
	const char *marker; /* what stands before the path in /proc/self/cgroup */
	const char *mount, *file;
} limits[] = {
	{ "0::", "/sys/fs/cgroup", "memory.max" },
	{ "0::", "/sys/fs/cgroup", "memory.high" },
	{ ":memory:", "/sys/fs/cgroup/memory", "memory.limit_in_bytes" },
};

uint64_t memory_limit_bytes(void)
{
	uint64_t lowest = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
	AUTO_VALUE(buffer_free) struct buffer groups = { 0 };
	struct error ignored;

	if (textfile_read(AT_FDCWD, "/proc/self/cgroup", &groups, &ignored) < 0)
		return lowest;
	for (size_t i = 0; i < ARRAY_COUNT(limits); i++) {
		const char *group = strstr(groups.data, limits[i].marker);

		if (!group)
			continue;
		group += strlen(limits[i].marker);
		for (size_t length = strcspn(group, "\n") + 1; length--;) {
			if (group[length] != '/' && group[length] != '\n')
				continue;
			AUTO(free)
			char *path = memory_format("%s%.*s/%s", limits[i].mount, (int)length, group,
						   limits[i].file);
			uint64_t limit = tracefs_number(AT_FDCWD, path, "");

			if (limit)
				lowest = MIN(lowest, limit);
		}
	}
	return lowest;
}
