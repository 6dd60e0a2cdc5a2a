/* The modules that the traced processes have mapped, each opened once. */
#pragma once

#include "symbols/user/module.h"

/* A zeroed one is empty. */
struct modules {
	struct map by_version;
	struct module *vdso;
};

/* A process's mapping of a file, and the ways that may still lead to that file. */
struct mapped_file {
	const char *path;
	struct file_version version;
	uint64_t start, end;
	pid_t pids[FILE_OWNERS]; /* the process and its parent, as we see them; or 0 */
};

/* Never NULL: if this version of the file is out of reach, the module has only its path. */
struct module *modules_find(struct modules *modules, const struct mapped_file *file);
/* The same for a line of /proc/PID/maps, which has no version but for the inode. */
struct module *modules_find_live(struct modules *modules, struct mapped_file *file);
struct module *modules_vdso(struct modules *modules);

/*
 * `elapsed` has passed. Takes out one module that nobody has mapped for long, for the caller to
 * destroy, or gives NULL. Call it again with 0 for the next.
 */
struct module *modules_take_unused(struct modules *modules, int64_t elapsed);
void modules_free(struct modules *modules);
