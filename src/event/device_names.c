/* Looks devices up in a trace's facts, and then on this machine. */
#include "event/device_names.h"

#include <ctype.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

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
