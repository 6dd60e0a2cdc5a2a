/* Looks devices up in a trace's facts, and then on this machine. */
#include "event/device_names.h"

#include <ctype.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/textfile.h"

#define FACT_PREFIX "device."

static bool parse_numbers(const char *text, uint64_t *device)
{
	char *rest;
	unsigned long major_part = strtoul(text, &rest, 10);

	if (!isdigit((unsigned char)*text) || (*rest != ',' && *rest != ':') ||
	    !isdigit((unsigned char)rest[1]))
		return false;
	unsigned long minor_part = strtoul(rest + 1, &rest, 10);

	*device = device_number((uint32_t)major_part, (uint32_t)minor_part);
	return !*rest && major_part < BIT(12) && minor_part < BIT(20);
}

int device_parse(const struct trace *trace, const char *text, uint64_t *device, struct error *err)
{
	const char *name = strncmp(text, "/dev/", 5) ? text : text + 5;
	AUTO(free) char *node = memory_format("/dev/%s", name);
	struct stat status;

	if (parse_numbers(text, device))
		return 0;
	for (size_t i = 0; i < trace->info.facts.count; i++) {
		const struct trace_fact *fact = &trace->info.facts.items[i];

		if (!strncmp(fact->key, FACT_PREFIX, strlen(FACT_PREFIX)) &&
		    !strcmp(fact->value, name) &&
		    parse_numbers(fact->key + strlen(FACT_PREFIX), device))
			return 0;
	}
	if (stat(text, &status) < 0 && (stat(node, &status) < 0 || !S_ISBLK(status.st_mode)))
		return error_usage(err,
				   "'%s' is no device of this trace or this machine (give "
				   "it as MAJOR,MINOR)",
				   text);
	dev_t number = S_ISBLK(status.st_mode) ? status.st_rdev : status.st_dev;

	*device = device_number(major(number), minor(number));
	return 0;
}

const char *device_name(const struct trace *trace, uint64_t device)
{
	char key[48];

	snprintf(key, sizeof(key), FACT_PREFIX "%u,%u", device_major(device), device_minor(device));
	return trace_fact(trace, key);
}

/* "sda1" of "sda", and "nvme0n1p2" of "nvme0n1"; but not "loop10" of "loop1". */
static bool names_partition_of(const char *name, const char *disk)
{
	size_t length = strlen(disk);

	if (!length || strncmp(name, disk, length) != 0)
		return false;
	name += length;
	if (isdigit((unsigned char)disk[length - 1]) && *name++ != 'p')
		return false;
	return *name && !name[strspn(name, "0123456789")];
}

static bool disk_in_trace(const struct trace *trace, const char *name, uint64_t *disk)
{
	for (size_t i = 0; i < trace->info.facts.count; i++) {
		const struct trace_fact *fact = &trace->info.facts.items[i];

		if (!strncmp(fact->key, FACT_PREFIX, strlen(FACT_PREFIX)) &&
		    names_partition_of(name, fact->value))
			return parse_numbers(fact->key + strlen(FACT_PREFIX), disk);
	}
	return false;
}

static bool disk_on_this_machine(uint64_t partition, uint64_t *disk)
{
	AUTO(free)
	char *folder = memory_format("/sys/dev/block/%u:%u", device_major(partition),
				     device_minor(partition));
	AUTO(free) char *marker = memory_format("%s/partition", folder);
	AUTO(free) char *number = memory_format("%s/../dev", folder);
	AUTO_VALUE(buffer_free) struct buffer text = { 0 };
	struct error ignored;

	if (access(marker, F_OK) < 0 || textfile_read(AT_FDCWD, number, &text, &ignored) < 0)
		return false;
	text.data[strcspn(text.data, "\n")] = '\0';
	return parse_numbers(text.data, disk);
}

/* A number may be another machine's, so only the trace can call that a partition. */
static bool disk_of_partition(const struct trace *trace, const char *text, uint64_t device,
			      uint64_t *disk)
{
	const char *name = device_name(trace, device);
	uint64_t number;

	if (name)
		return disk_in_trace(trace, name, disk);
	return !parse_numbers(text, &number) && disk_on_this_machine(device, disk);
}

int device_parse_disk(struct trace *trace, const char *text, uint64_t *disk, struct error *err)
{
	uint64_t device;

	if (!disk_in_trace(trace, strncmp(text, "/dev/", 5) ? text : text + 5, disk)) {
		if (device_parse(trace, text, &device, err) < 0)
			return -1;
		if (!device_major(device) && !parse_numbers(text, &device))
			return error_usage(err,
					   "the file system of '%s' does not tell its disk (name "
					   "the disk, or give it as MAJOR,MINOR)",
					   text);
		*disk = device;
		if (!disk_of_partition(trace, text, device, disk))
			return 0;
	}
	trace_warn(trace, "%s is a partition, or on one; the I/O of its whole disk %u,%u is shown",
		   text, device_major(*disk), device_minor(*disk));
	return 0;
}

string_id device_label(struct trace *trace, uint64_t device)
{
	const char *name = device_name(trace, device);
	char numbers[24];

	snprintf(numbers, sizeof(numbers), "%u,%u", device_major(device), device_minor(device));
	return trace_name(trace, name ? name : numbers);
}
