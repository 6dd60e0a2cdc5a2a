/* Reads a process's entries in /proc. */
#include "capture/process_facts.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "base/textfile.h"
#include "base/units.h"

#define STAT_FIELDS_BEFORE_START 20 /* after the name */

/* /proc may belong to another pid namespace, and then its numbers mean other processes. */
static bool proc_is_ours(void)
{
	char pid[16] = "";

	return readlink("/proc/self", pid, sizeof(pid) - 1) > 0 &&
	       strtol(pid, NULL, 10) == getpid();
}

static size_t read_link(pid_t pid, const char *name, char *path)
{
	char link[64];

	snprintf(link, sizeof(link), "/proc/%d/%s", pid, name);
	ssize_t length = readlink(link, path, PATH_MAX);

	return length > 0 ? (size_t)length : 0;
}

/* A process that has changed its root sees only what comes after that. */
string_id process_program(struct trace *trace, pid_t pid)
{
	char path[PATH_MAX], root[PATH_MAX];
	size_t length = proc_is_ours() ? read_link(pid, "exe", path) : 0;
	size_t hidden = read_link(pid, "root", root);

	if (hidden >= length || path[hidden] != '/' || memcmp(path, root, hidden) != 0)
		hidden = 0;
	return names_add(&trace->names, path + hidden, length - hidden);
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

	/* From inside a cgroup namespace, the way to a group outside it has no names. */
	if (!group || !strncmp(group, "/..", strlen("/..")))
		return STRING_EMPTY;
	return names_add(&trace->names, group, strcspn(group, "\n"));
}

/* The line has an id for each namespace, the outermost first. */
static int32_t inner_id(const char *status, const char *key)
{
	char *at = strstr(status, key);
	int32_t id = 0;

	if (!at)
		return 0;
	at += strlen(key);
	for (int depth = 0; *at == '\t'; depth++) {
		long number = strtol(at, &at, 10);

		id = depth ? (int32_t)number : 0;
	}
	return id;
}

static bool read_status(pid_t tid, struct buffer *status)
{
	struct error ignored;
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/status", tid);
	return proc_is_ours() && textfile_read(AT_FDCWD, path, status, &ignored) == 0;
}

void process_inner_ids(pid_t tid, int32_t *inner_pid, int32_t *inner_tid)
{
	AUTO_VALUE(buffer_free) struct buffer status = { 0 };

	if (!read_status(tid, &status))
		return;
	*inner_pid = inner_id(status.data, "\nNStgid:");
	*inner_tid = inner_id(status.data, "\nNSpid:");
}

uint64_t process_switch_count(pid_t tid)
{
	static const char key[] = "voluntary_ctxt_switches:";
	AUTO_VALUE(buffer_free) struct buffer status = { 0 };
	uint64_t count = 0;

	if (!read_status(tid, &status))
		return 0;
	for (char *at = status.data; (at = strstr(at, key));)
		count += strtoull(at + strlen(key), &at, 10);
	return count;
}

static int64_t clock_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * NS_PER_S + now.tv_nsec;
}

int64_t process_start_time(pid_t pid)
{
	AUTO_VALUE(buffer_free) struct buffer stat = { 0 };
	struct error ignored;
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/stat", pid);
	const char *at =
		textfile_read(AT_FDCWD, path, &stat, &ignored) < 0 ? NULL : strrchr(stat.data, ')');

	for (int i = 0; at && i < STAT_FIELDS_BEFORE_START; i++)
		at = strchr(at + 1, ' ');
	if (!at)
		return 0;
	int64_t since_boot = strtoll(at, NULL, 10) * (NS_PER_S / sysconf(_SC_CLK_TCK));

	return clock_ns(CLOCK_REALTIME) - clock_ns(CLOCK_BOOTTIME) + since_boot;
}
