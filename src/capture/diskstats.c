/* Parses both kinds of file into one kind of line. */
#include "capture/diskstats.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>

#include "base/textfile.h"
#include "event/disk_op.h"

#define SECTOR_BYTES 512

/* The columns after a device's name, as far as they are needed. */
enum {
	SECTORS_READ = 2,
	SECTORS_WRITTEN = 6,
	IN_FLIGHT = 8,
	COLUMNS
};

static char *parse_device(char *at, struct diskstats_line *line)
{
	uint32_t major = (uint32_t)strtoul(at, &at, 10);

	if (*at == ':')
		at++;
	line->device = (uint32_t)device_number(major, (uint32_t)strtoul(at, &at, 10));
	return at + strspn(at, " ");
}

static void parse_diskstats(char *text, struct diskstats_line *line)
{
	char *at = parse_device(text, line);
	size_t length = strcspn(at, " ");
	uint64_t columns[COLUMNS];

	snprintf(line->name, sizeof(line->name), "%.*s", (int)length, at);
	at += length;
	for (size_t i = 0; i < COLUMNS; i++)
		columns[i] = strtoull(at, &at, 10);
	line->bytes[DISK_READ] = columns[SECTORS_READ] * SECTOR_BYTES;
	line->bytes[DISK_WRITE] = columns[SECTORS_WRITTEN] * SECTOR_BYTES;
	line->in_flight = columns[IN_FLIGHT];
}

static uint64_t value_of(const char *text, const char *key)
{
	const char *at = strstr(text, key);

	return at ? strtoull(at + strlen(key), NULL, 10) : 0;
}

/* Older kernels leave out the line break after a device that has no counts. */
static void parse_io_stat(char *text, struct diskstats_line *line)
{
	char *at = parse_device(text, line);

	while (*at >= '0' && *at <= '9')
		at = parse_device(at, line);
	line->bytes[DISK_READ] = value_of(at, "rbytes=");
	line->bytes[DISK_WRITE] = value_of(at, "wbytes=");
}

static void read_lines(struct diskstats *table, const char *path,
		       void (*parse)(char *text, struct diskstats_line *line))
{
	AUTO_VALUE(buffer_free) struct buffer text = { 0 };
	struct error ignored;
	char *rest;

	if (textfile_read(AT_FDCWD, path, &text, &ignored) < 0)
		return;
	for (char *line = strtok_r(text.data, "\n", &rest); line;
	     line = strtok_r(NULL, "\n", &rest))
		parse(line, VECTOR_ADD(*table));
}

void diskstats_read(struct diskstats *table)
{
	read_lines(table, "/proc/diskstats", parse_diskstats);
}

void diskstats_read_cgroup(struct diskstats *table, const char *folder)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/io.stat", folder);
	read_lines(table, path, parse_io_stat);
}

void diskstats_free(struct diskstats *table)
{
	VECTOR_FREE(*table);
}

const struct diskstats_line *diskstats_find(const struct diskstats *table, uint32_t device)
{
	for (size_t i = 0; i < table->count; i++)
		if (table->items[i].device == device)
			return &table->items[i];
	return NULL;
}
