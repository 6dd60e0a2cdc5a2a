/* Reads a process's entries in /proc. */
#include "capture/process_facts.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "base/textfile.h"

/* /proc may belong to another pid namespace, and then its numbers mean other processes. */
static bool proc_is_ours(void)
{
	char pid[16] = "";

	return readlink("/proc/self", pid, sizeof(pid) - 1) > 0 &&
	       strtol(pid, NULL, 10) == getpid();
}

string_id process_program(struct trace *trace, pid_t pid)
{
	char link[64], path[PATH_MAX];

	snprintf(link, sizeof(link), "/proc/%d/exe", pid);
	ssize_t length = proc_is_ours() ? readlink(link, path, sizeof(path)) : -1;

	return length > 0 ? names_add(&trace->names, path, (size_t)length) : STRING_EMPTY;
}

string_id process_cgroup(struct trace *trace, pid_t pid)
{
	AUTO_VALUE(buffer_free) struct buffer groups = { 0 };
	struct error ignored;
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/cgroup", pid);
	if (!proc_is_ours() || textfile_read(AT_FDCWD, path, &groups, &ignored) < 0)
		return STRING_EMPTY;
	const char *line =
		strncmp(groups.data, "0::", 3) ? strstr(groups.data, "\n0::") : groups.data;
	const char *group = line ? strchr(line, '/') : NULL;

	return group ? names_add(&trace->names, group, strcspn(group, "\n")) : STRING_EMPTY;
}
