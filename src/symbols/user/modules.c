/* Finds the very file that a process has mapped, though it be deleted, replaced or in a container.
 */
#include "symbols/user/modules.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "base/units.h"
#include "symbols/user/process_files.h"

/* An open file keeps its space and its mount in use, and a reopened one is read again. */
#define UNUSED_MAX_NS (30 * NS_PER_S)

/* A stacked file system may show another inode number, or add to its high bits. */
static bool is_version(const struct stat *status, struct file_version wanted)
{
	struct file_version found = file_version_of(status);

	return found.size == wanted.size && found.modified_ns == wanted.modified_ns &&
	       ((uint32_t)found.inode == (uint32_t)wanted.inode || status->st_mtim.tv_nsec);
}

static int open_mapping(const struct mapped_file *file, struct stat *status)
{
	char link[64];

	snprintf(link, sizeof(link), "map_files/%" PRIx64 "-%" PRIx64, file->start, file->end);
	return open_process_link(file->pids[0], link, status);
}

enum way {
	BY_MAPPING,
	BY_PROGRAM,
	IN_ITS_ROOT,
	IN_PARENTS_ROOT,
	IN_OUR_ROOT,
	WAYS
};

static int open_by(enum way way, const struct mapped_file *file, struct stat *status)
{
	if (way == BY_MAPPING)
		return open_mapping(file, status);
	if (way == BY_PROGRAM)
		return open_process_link(file->pids[0], "exe", status);
	return open_in_root(way == IN_OUR_ROOT ? 0 : file->pids[way - IN_ITS_ROOT], file->path,
			    status);
}

static int open_version(const struct mapped_file *file)
{
	for (enum way way = 0; way < WAYS; way++) {
		struct stat status;
		int fd = open_by(way, file, &status);

		if (fd >= 0 && is_version(&status, file->version))
			return fd;
		if (fd >= 0)
			close(fd);
	}
	return -1;
}

static uint64_t *entry_of(struct modules *modules, struct file_version version)
{
	return map_at(&modules->by_version, (uint32_t)version.inode ^ version.size << 32,
		      (uint64_t)version.modified_ns);
}

struct module *modules_find(struct modules *modules, const struct mapped_file *file)
{
	uint64_t *entry = entry_of(modules, file->version);
	struct module *module = (void *)(uintptr_t)*entry;

	if (!module) {
		module = module_create(file->path, open_version(file), file->pids);
		module->version = file->version;
		*entry = (uintptr_t)module;
	} else if (module->fd < 0 && !module->loaded) {
		module->fd = open_version(file);
	}
	return module;
}

struct module *modules_find_live(struct modules *modules, struct mapped_file *file)
{
	struct stat status;
	int fd = open_mapping(file, &status);
	bool exact = fd >= 0;

	/* map_files needs CAP_SYS_ADMIN or CAP_CHECKPOINT_RESTORE. */
	if (!exact)
		fd = open_in_root(file->pids[0], file->path, &status);
	if (fd >= 0 && (exact || (uint32_t)status.st_ino == (uint32_t)file->version.inode))
		file->version = file_version_of(&status);
	if (fd >= 0)
		close(fd);
	return modules_find(modules, file);
}

struct module *modules_vdso(struct modules *modules)
{
	if (!modules->vdso) {
		modules->vdso = module_create("[vdso]", -1, (pid_t[FILE_OWNERS]){ 0 });
		modules->vdso->is_vdso = true;
	}
	return modules->vdso;
}

struct module *modules_take_unused(struct modules *modules, int64_t elapsed)
{
	const struct map_entry *found = NULL;

	MAP_EACH(entry, &modules->by_version) {
		struct module *module = (void *)(uintptr_t)entry->value;

		module->unused_for = module->users ? 0 : module->unused_for + elapsed;
		if (module->unused_for > UNUSED_MAX_NS)
			found = entry;
	}
	if (!found)
		return NULL;
	struct module *module = (void *)(uintptr_t)found->value;

	map_remove(&modules->by_version, found->key, found->subkey);
	return module;
}

void modules_free(struct modules *modules)
{
	MAP_EACH(entry, &modules->by_version)
		module_destroy((void *)(uintptr_t)entry->value);
	map_free(&modules->by_version);
	if (modules->vdso)
		module_destroy(modules->vdso);
}
