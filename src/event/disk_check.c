/* The facts are sentences, because `info` shows them as they are. */
#include "event/disk_check.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/escape.h"
#include "base/units.h"
#include "event/device_names.h"

#define DIGITS "0123456789"

void disk_check_store(struct trace *trace, const char *source, uint64_t device,
		      const struct disk_check *check)
{
	char key[48], text[256];

	snprintf(key, sizeof(key), "%s.%u,%u", source, device_major(device), device_minor(device));
	snprintf(text, sizeof(text),
		 "read %" PRIu64 " to %" PRIu64 ", traced %" PRIu64 "; written %" PRIu64
		 " to %" PRIu64 ", traced %" PRIu64 "; in flight at most %" PRIu64,
		 check->start[DISK_READ], check->end[DISK_READ], check->traced[DISK_READ],
		 check->start[DISK_WRITE], check->end[DISK_WRITE], check->traced[DISK_WRITE],
		 check->margin);
	trace_set_fact(trace, key, text);
}

static bool take_number(const char **text, uint64_t *number)
{
	const char *digits = *text + strcspn(*text, DIGITS);

	*number = strtoull(digits, NULL, 10);
	*text = digits + strspn(digits, DIGITS);
	return *digits;
}

static bool parse_check(const char *text, struct disk_check *check)
{
	for (int op = DISK_READ; op <= DISK_WRITE; op++)
		if (!take_number(&text, &check->start[op]) ||
		    !take_number(&text, &check->end[op]) ||
		    !take_number(&text, &check->traced[op]) || check->end[op] < check->start[op])
			return false;
	return take_number(&text, &check->margin);
}

static bool parse_key(const char *key, const char *source, uint64_t *device)
{
	size_t length = strlen(source);
	uint64_t major, minor;

	if (strncmp(key, source, length) != 0 || key[length] != '.' || !take_number(&key, &major) ||
	    !take_number(&key, &minor))
		return false;
	*device = device_number((uint32_t)major, (uint32_t)minor);
	return true;
}

static void compare(struct trace *trace, const char *counter, uint64_t device,
		    const struct disk_check *check, enum disk_op op)
{
	uint64_t counted = check->end[op] - check->start[op], traced = check->traced[op];
	uint64_t difference = MAX(counted, traced) - MIN(counted, traced);
	const char *name = device_name(trace, device);
	AUTO_VALUE(buffer_free) struct buffer label = { 0 };

	if (difference <= check->margin)
		return;
	if (name)
		escape_text(&label, name, strlen(name));
	else
		buffer_printf(&label, "%u,%u", device_major(device), device_minor(device));
	trace_warn(trace, "%s counted %s %s %s during the recording, but the trace has %s %s",
		   counter, size_text(counted).text, op == DISK_READ ? "read from" : "written to",
		   buffer_string(&label), size_text(difference).text,
		   traced < counted ? "less" : "more");
}

void disk_checks_warn(struct trace *trace)
{
	for (size_t i = 0; i < trace->info.facts.count; i++) {
		const struct trace_fact *fact = &trace->info.facts.items[i];
		struct disk_check check;
		const char *counter;
		uint64_t device;

		if (parse_key(fact->key, CHECK_OF_DISKS, &device))
			counter = "/proc/diskstats";
		else if (parse_key(fact->key, CHECK_OF_CGROUP, &device))
			counter = "the cgroup's io.stat";
		else
			continue;
		if (!parse_check(fact->value, &check))
			continue;
		compare(trace, counter, device, &check, DISK_READ);
		compare(trace, counter, device, &check, DISK_WRITE);
	}
}
