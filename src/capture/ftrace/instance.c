/* Makes, sizes and removes instances. */
#include "capture/ftrace/instance.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include "base/textfile.h"
#include "base/units.h"
#include "capture/ftrace/probes.h"
#include "ftrace/probe_events.h"

#define HEX "[0-9a-f]"
/* Narrow enough that no name which a person chose fits it. */
#define PRIVATE_NAMES PROBE_SYSTEM_PRIVATE "[0-9]*_" HEX HEX HEX HEX HEX HEX HEX HEX

static struct instance *open_root(const char *name, struct error *err)
{
	int root = tracefs_open(err);

	if (root < 0)
		return NULL;
	struct instance *instance = NEW(struct instance);

	*instance = (struct instance){ root, -1, memory_copy_string(name), -1 };
	return instance;
}

static int open_folder(struct instance *instance, struct error *err)
{
	AUTO(free) char *path = memory_format("instances/%s", instance->name);

	instance->folder = openat(instance->root, *instance->name ? path : ".",
				  O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (instance->folder < 0)
		return error_errno(err, "cannot open the trace instance '%s'", instance->name);
	return 0;
}

struct instance *instance_open(const char *name, struct error *err)
{
	AUTO(instance_close) struct instance *instance = open_root(name, err);

	return instance && open_folder(instance, err) == 0 ? TAKE(instance) : NULL;
}

/* Keeps a sweep from seeing an instance between its making and its pinning. */
static int lock_instances(int root)
{
	int fd = openat(root, "instances", O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	while (fd >= 0 && flock(fd, LOCK_EX) < 0 && errno == EINTR)
		continue;
	return fd;
}

/*
 * The kernel will not remove an instance while one of its files is open, which tells a live
 * recording from a dead one in any pid namespace. When free_buffer is closed, by SIGKILL too, the
 * kernel also stops the tracing and frees the memory.
 */
static int pin(struct instance *instance, struct error *err)
{
	instance->pin = openat(instance->folder, "free_buffer", O_WRONLY | O_CLOEXEC);
	if (instance->pin < 0)
		return error_errno(err, "cannot open tracefs's free_buffer");
	return tracefs_set(instance->folder, "options/disable_on_free", "1", err);
}

static struct instance *create(const char *name, bool private, struct error *err)
{
	AUTO(instance_close) struct instance *instance = open_root(name, err);

	if (!instance)
		return NULL;
	AUTO_VALUE(close_fd) int instances = lock_instances(instance->root);

	if (instances < 0 || mkdirat(instances, name, 0700) < 0) {
		error_errno(err, "cannot make a trace instance");
		error_append(err, "%s", geteuid() ? " (run as root)" : "");
		return NULL;
	}
	if (open_folder(instance, err) < 0 || (private && pin(instance, err) < 0) ||
	    instance_switch(instance, false, err) < 0 ||
	    tracefs_set(instance->folder, "trace_clock", "mono", err) < 0) {
		unlinkat(instances, name, AT_REMOVEDIR);
		return NULL;
	}
	/* A new instance copies these from the top level, where anyone may have changed them. */
	tracefs_try(instance->folder, "trace_options", "overwrite");
	tracefs_try(instance->folder, "trace_options", "nostacktrace");
	tracefs_try(instance->folder, "trace_options", "nouserstacktrace");
	return TAKE(instance);
}

struct instance *instance_create(const char *name, struct error *err)
{
	return create(name, false, err);
}

struct instance *instance_create_private(struct error *err)
{
	AUTO(free)
	char *name = memory_format(PROBE_SYSTEM_PRIVATE "%d_%08x", getpid(), arc4random());

	return create(name, true, err);
}

static int remove_folder(int root, const char *name)
{
	AUTO(free) char *path = memory_format("instances/%s", name);

	return unlinkat(root, path, AT_REMOVEDIR);
}

int instance_remove(const struct instance *instance, struct error *err)
{
	if (remove_folder(instance->root, instance->name) < 0 && errno != ENOENT)
		return error_errno(err, "cannot remove the trace instance '%s'", instance->name);
	probes_remove(instance->root, instance->name);
	return 0;
}

void instance_close(struct instance *instance)
{
	struct error ignored;

	close_fd(&instance->pin);
	close_fd(&instance->folder);
	if (instance->pin >= 0)
		instance_remove(instance, &ignored);
	close(instance->root);
	free(instance->name);
	free(instance);
}

static void sweep_instances(int root)
{
	AUTO_VALUE(close_fd) int instances = lock_instances(root);
	AUTO_VALUE(strings_free)
	struct strings names = folders_matching(instances, ".", PRIVATE_NAMES);

	for (size_t i = 0; i < names.count; i++)
		remove_folder(root, names.items[i]);
}

void instance_sweep(void)
{
	struct error ignored;
	AUTO_VALUE(close_fd) int root = tracefs_open(&ignored);

	if (root < 0)
		return;
	sweep_instances(root);
	AUTO_VALUE(strings_free)
	struct strings systems = folders_matching(root, "events", PRIVATE_NAMES);

	for (size_t i = 0; i < systems.count; i++) {
		AUTO(free) char *owner = memory_format("instances/%s", systems.items[i]);

		if (!tracefs_has(root, owner))
			probes_remove(root, systems.items[i]);
	}
}

/* The kernel would try, and wake the OOM killer on the way. */
int instance_check_size(uint64_t bytes_per_cpu, struct error *err)
{
	uint64_t available = tracefs_number(AT_FDCWD, "/proc/meminfo", "MemAvailable:") << 10;
	uint64_t cpus = (uint64_t)get_nprocs();

	if (!available || bytes_per_cpu <= available / 10 * 9 / cpus)
		return 0;
	return error_set(err,
			 "buffers of %s for each of %u CPUs do not fit in memory: %s is available",
			 size_text(bytes_per_cpu).text, (unsigned)cpus, size_text(available).text);
}

int instance_resize(const struct instance *instance, uint64_t bytes_per_cpu, struct error *err)
{
	if (instance_check_size(bytes_per_cpu, err) < 0)
		return -1;
	AUTO(free) char *kb = memory_format("%zu", (size_t)MAX((bytes_per_cpu + 1023) >> 10, 1));

	return tracefs_set(instance->folder, "buffer_size_kb", kb, err);
}

size_t instance_page_size(const struct instance *instance)
{
	uint64_t kb = tracefs_number(instance->folder, "buffer_subbuf_size_kb", "");

	return kb ? kb << 10 : (size_t)getpagesize();
}

int instance_switch(const struct instance *instance, bool on, struct error *err)
{
	return tracefs_set(instance->folder, "tracing_on", on ? "1" : "0", err);
}

/* A trigger switches on without telling the tracer. Taking our own name again sets it off. */
int instance_resume(const struct instance *instance, struct error *err)
{
	static const char trigger[] = "events/task/task_rename/trigger";
	char name[16] = "";

	if (instance_is_on(instance))
		return 0;
	/* A killed run may have left its own. */
	tracefs_try(instance->folder, trigger, "!traceon:1");
	if (tracefs_add(instance->folder, trigger, "traceon:1", err) < 0)
		return -1;
	prctl(PR_GET_NAME, name);
	prctl(PR_SET_NAME, name);
	return tracefs_add(instance->folder, trigger, "!traceon:1", err);
}

bool instance_is_on(const struct instance *instance)
{
	return tracefs_number(instance->folder, "tracing_on", "");
}

bool instance_is_persistent(const struct instance *instance)
{
	return tracefs_has(instance->folder, "last_boot_info");
}

uint64_t instance_count(const struct instance *instance, unsigned cpu, const char *counter)
{
	char path[40], key[40];

	snprintf(path, sizeof(path), "per_cpu/cpu%u/stats", cpu);
	snprintf(key, sizeof(key), "%s:", counter);
	return tracefs_number(instance->folder, path, key);
}

/* "now ts: SECONDS.MICROSECONDS" */
int64_t instance_now(const struct instance *instance)
{
	static const char key[] = "now ts:";
	AUTO_VALUE(buffer_free) struct buffer stats = { 0 };
	struct error ignored;
	char *end;

	if (textfile_read(instance->folder, "per_cpu/cpu0/stats", &stats, &ignored) < 0)
		return 0;
	const char *at = strstr(stats.data, key);

	if (!at)
		return 0;
	int64_t seconds = strtoll(at + strlen(key), &end, 10);

	return *end == '.' ? seconds * NS_PER_S + strtoll(end + 1, NULL, 10) * NS_PER_US : 0;
}

unsigned instance_cpus(const struct instance *instance)
{
	AUTO_VALUE(strings_free)
	struct strings cpus = folders_matching(instance->folder, "per_cpu", "cpu[0-9]*");

	return cpus.count ? (unsigned)strtoul(cpus.items[cpus.count - 1] + 3, NULL, 10) + 1 : 0;
}

int instance_set_event(const struct instance *instance, const char *event, const char *file,
		       const char *text, struct error *err)
{
	AUTO(free) char *path = memory_format("events/%s/%s", event, file);

	return tracefs_add(instance->folder, path, text, err);
}

/* A trigger does not heed its event's filter, so it needs the same one. */
int instance_add_trigger(const struct instance *instance, const char *event, const char *action,
			 const char *filter, struct error *err)
{
	AUTO(free) char *trigger = memory_format("%s%s%s", action, *filter ? " if " : "", filter);

	return instance_set_event(instance, event, "trigger", trigger, err);
}

int instance_enable(const struct instance *instance, const char *event, const char *filter,
		    bool stack, struct error *err)
{
	if ((*filter && instance_set_event(instance, event, "filter", filter, err) < 0) ||
	    (stack && instance_add_trigger(instance, event, "stacktrace", filter, err) < 0))
		return -1;
	return instance_set_event(instance, event, "enable", "1", err);
}
