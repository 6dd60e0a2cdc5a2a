/* Follows a perf map, whose lines are "START SIZE NAME" with the numbers in hexadecimal. */
#include "symbols/user/perf_map.h"

#include <stdio.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/map.h"
#include "base/units.h"
#include "base/vector.h"
#include "symbols/user/process_files.h"

#define FILE_BYTES_MAX (256 << 20)
#define LINE_BYTES_MAX 1024
#define READ_BYTES (64 << 10)
/* A file's times come from a coarser clock than a process's. */
#define CLOCK_SLACK_NS (50 * NS_PER_MS)

struct jit_symbol {
	uint64_t start, size;
	size_t name; /* in `names` */
};

struct perf_map {
	int fd;
	uint64_t bytes_read;
	struct buffer line, names;
	VECTOR(struct jit_symbol) symbols;
	/* By address: how many symbols have been searched, and above that 1 + the one found. */
	struct map searched;
};

struct perf_map *perf_map_create(void)
{
	struct perf_map *map = NEW(struct perf_map);

	map->fd = -1;
	return map;
}

void perf_map_destroy(struct perf_map *map)
{
	if (map->fd >= 0)
		close(map->fd);
	buffer_free(&map->line);
	buffer_free(&map->names);
	VECTOR_FREE(map->symbols);
	map_free(&map->searched);
	free(map);
}

static void add_line(struct perf_map *map, const char *line)
{
	char *after_start, *after_size;
	uint64_t start = strtoull(line, &after_start, 16);
	uint64_t size = strtoull(after_start, &after_size, 16);
	const char *name = after_size + strspn(after_size, " \t");
	size_t length = strcspn(name, "\r");

	if (after_size == after_start || name == after_size || !length)
		return;
	*VECTOR_ADD(map->symbols) = (struct jit_symbol){ start, size, map->names.size };
	buffer_add(&map->names, name, length);
	buffer_add_char(&map->names, '\0');
}

void perf_map_add(struct perf_map *map, struct cursor text)
{
	for (uint8_t byte; cursor_u8(&text, &byte);) {
		if (byte == '\n') {
			add_line(map, buffer_string(&map->line));
			map->line.size = 0;
		} else if (map->line.size < LINE_BYTES_MAX) {
			buffer_add_char(&map->line, (char)byte);
		}
	}
}

/* Anyone can make a file in /tmp, so it counts only if the process's user or root did. */
static int open_map(pid_t pid, pid_t inner_pid, int64_t born)
{
	struct stat file, process;
	char path[48];

	snprintf(path, sizeof(path), "/proc/%d", pid);
	bool alive = stat(path, &process) == 0;

	if (!alive && pid != inner_pid)
		return -1;
	snprintf(path, sizeof(path), "/tmp/perf-%d.map", inner_pid);
	int fd = open_in_root_directly(pid, path, &file);

	if (fd < 0 && pid == inner_pid)
		fd = open_in_root_directly(0, path, &file);
	if (fd < 0)
		return -1;
	bool trusted = !file.st_uid || file.st_uid == (alive ? process.st_uid : getuid());
	int64_t written = MIN(file.st_mtim.tv_sec, INT64_MAX / NS_PER_S - 1) * NS_PER_S;

	if (trusted && file.st_mtim.tv_sec > 0 &&
	    written + file.st_mtim.tv_nsec >= born - CLOCK_SLACK_NS)
		return fd;
	close(fd);
	return -1;
}

void perf_map_update(struct perf_map *map, pid_t pid, pid_t inner_pid, int64_t born)
{
	char text[READ_BYTES];
	ssize_t got;

	if (map->fd < 0)
		map->fd = open_map(pid, inner_pid, born);
	while (map->fd >= 0 && map->bytes_read < FILE_BYTES_MAX &&
	       (got = read(map->fd, text, sizeof(text))) > 0) {
		map->bytes_read += (uint64_t)got;
		perf_map_add(map, cursor_over(text, (size_t)got));
	}
}

const char *perf_map_find(struct perf_map *map, uint64_t address)
{
	uint64_t *state = map_at(&map->searched, address, 0);
	uint64_t found = *state >> 32;

	for (size_t i = map->symbols.count; i > (uint32_t)*state; i--) {
		const struct jit_symbol *symbol = &map->symbols.items[i - 1];

		if (address >= symbol->start && address - symbol->start < symbol->size) {
			found = i;
			break;
		}
	}
	*state = found << 32 | map->symbols.count;
	return found ? map->names.data + map->symbols.items[found - 1].name : NULL;
}
