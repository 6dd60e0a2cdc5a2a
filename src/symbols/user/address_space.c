/* Keeps a process's mappings sorted, and reads those that it had before it was traced. */
#include "symbols/user/address_space.h"

#include <fcntl.h>
#include <stdio.h>

#include "base/search.h"
#include "base/textfile.h"

#define DELETED_MARK " (deleted)"

/* Fields of /proc/PID/stat, counted from 1. */
enum {
	STAT_STATE = 3,
	STAT_CODE_START = 26,
};

static void use(const struct code_mapping *mapping, int change)
{
	if (mapping->module)
		mapping->module->users += (size_t)change;
}

void address_space_clear(struct address_space *space)
{
	for (size_t i = 0; i < space->mappings.count; i++)
		use(&space->mappings.items[i], -1);
	VECTOR_FREE(space->mappings);
	if (space->perf_map)
		perf_map_destroy(TAKE(space->perf_map));
	space->proc_read_at = space->perf_map_read_at = 0;
}

static void insert(struct address_space *space, size_t place, struct code_mapping mapping)
{
	(void)VECTOR_ADD(space->mappings);
	struct code_mapping *at = &space->mappings.items[place];

	memmove(at + 1, at, (space->mappings.count - 1 - place) * sizeof(*at));
	*at = mapping;
	use(at, 1);
}

void address_space_inherit(struct address_space *space, const struct address_space *parent)
{
	space->layout = parent->layout;
	for (size_t i = 0; i < parent->mappings.count; i++)
		insert(space, i, parent->mappings.items[i]);
}

/* The first mapping that ends after the address. */
static size_t place_of(const struct address_space *space, uint64_t address)
{
	return COUNT_WHILE(space->mappings.count, i, space->mappings.items[i].end <= address);
}

static bool is_mapped(const struct address_space *space, size_t place, uint64_t end)
{
	return place < space->mappings.count && space->mappings.items[place].start < end;
}

const struct code_mapping *address_space_find(const struct address_space *space, uint64_t address)
{
	size_t place = place_of(space, address);

	return is_mapped(space, place, address + 1) ? &space->mappings.items[place] : NULL;
}

static struct code_mapping part_of(struct code_mapping mapping, uint64_t start, uint64_t end)
{
	return (struct code_mapping){ start, end, mapping.offset + start - mapping.start,
				      mapping.module };
}

void address_space_unmap(struct address_space *space, uint64_t start, uint64_t end)
{
	size_t place = place_of(space, start);

	while (start < end && is_mapped(space, place, end)) {
		struct code_mapping *at = &space->mappings.items[place], old = *at;

		use(at, -1);
		memmove(at, at + 1, (--space->mappings.count - place) * sizeof(*at));
		if (old.start < start)
			insert(space, place++, part_of(old, old.start, start));
		if (old.end > end)
			insert(space, place, part_of(old, end, old.end));
	}
}

void address_space_map(struct address_space *space, struct code_mapping mapping)
{
	if (mapping.start >= mapping.end)
		return;
	address_space_unmap(space, mapping.start, mapping.end);
	insert(space, place_of(space, mapping.start), mapping);
}

/* What was followed as it happened is truer to the moment than /proc is now. */
static void fill_gaps(struct address_space *space, struct code_mapping mapping)
{
	for (uint64_t at = mapping.start; at < mapping.end;) {
		size_t place = place_of(space, at);
		struct code_mapping next = { mapping.end, mapping.end };

		if (is_mapped(space, place, mapping.end))
			next = space->mappings.items[place];
		if (at < next.start)
			insert(space, place, part_of(mapping, at, next.start));
		at = next.end;
	}
}

static bool read_entry(pid_t pid, const char *name, struct buffer *text)
{
	struct error ignored;
	char path[48];

	snprintf(path, sizeof(path), "/proc/%d/%s", pid, name);
	return textfile_read(AT_FDCWD, path, text, &ignored) == 0;
}

static char *after_fields(char *at, int count)
{
	for (; count; count--) {
		at += strcspn(at, " ");
		at += strspn(at, " ");
	}
	return at;
}

static bool read_layout(pid_t pid, struct exec_layout *layout)
{
	AUTO_VALUE(buffer_free) struct buffer text = { 0 };
	char *at = read_entry(pid, "stat", &text) ? strrchr(text.data, ')') : NULL;

	if (!at)
		return false;
	at = after_fields(at, STAT_CODE_START - STAT_STATE + 1);
	layout->code_start = strtoull(at, &at, 10);
	layout->code_end = strtoull(at, &at, 10);
	layout->stack_start = strtoull(at, &at, 10);
	return true;
}

/* "START-END PERMISSIONS OFFSET DEVICE INODE PATH" */
static void add_line(struct address_space *space, struct modules *modules, char *line)
{
	struct mapped_file file = { .path = after_fields(line, 5) };
	const char *permissions = after_fields(line, 1);
	char *dash, *mark = strstr(line, DELETED_MARK);

	if (strnlen(permissions, 3) < 3 || permissions[2] != 'x')
		return;
	file.start = strtoull(line, &dash, 16);
	file.end = strtoull(dash + 1, NULL, 16);
	file.version.inode = strtoull(after_fields(line, 4), NULL, 10);
	memcpy(file.pids, space->pids, sizeof(file.pids));
	struct code_mapping mapping = { file.start, file.end,
					strtoull(after_fields(line, 2), NULL, 16) };

	if (mark && !strcmp(mark, DELETED_MARK))
		*mark = '\0';
	if (!strcmp(file.path, "[vdso]"))
		mapping.module = modules_vdso(modules);
	else if (file.version.inode)
		mapping.module = modules_find_live(modules, &file);
	fill_gaps(space, mapping);
}

void address_space_read_proc(struct address_space *space, struct modules *modules)
{
	AUTO_VALUE(buffer_free) struct buffer maps = { 0 };
	struct exec_layout now;

	/* The layout is read last, so that an exec at any time before that shows. */
	if (!read_entry(space->pids[0], "maps", &maps) || !read_layout(space->pids[0], &now))
		return;
	if (!space->layout.stack_start)
		space->layout = now;
	if (memcmp(&now, &space->layout, sizeof(now)) != 0)
		return;
	for (char *rest = maps.data, *line; (line = strsep(&rest, "\n"));)
		add_line(space, modules, line);
}
