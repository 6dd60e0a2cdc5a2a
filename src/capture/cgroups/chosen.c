/* Searches the hierarchy. A cgroup's id is the inode number of its folder. */
#include "capture/cgroups/chosen.h"

#include <fcntl.h>
#include <fts.h>
#include <sys/stat.h>

#include "base/textfile.h"
#include "capture/cgroups/host.h"
#include "select/cgroup_names.h"

DEFINE_AUTO(fts_close, FTS)

static FTS *walk_open(char *folder)
{
	char *roots[] = { folder, NULL };

	return fts_open(roots, FTS_PHYSICAL | FTS_NOCHDIR | FTS_NOSTAT, NULL);
}

static FTSENT *next_group(FTS *walk)
{
	FTSENT *entry = NULL;

	while (walk && (entry = fts_read(walk)) && entry->fts_info != FTS_D)
		;
	return entry;
}

static uint64_t id_of(const char *folder, const char *step)
{
	AUTO(free) char *path = memory_format("%s/%s", folder, step);
	struct stat status;

	return stat(path, &status) == 0 ? status.st_ino : 0;
}

static void choose(struct chosen_cgroups *chosen, const char *folder, size_t mount_length)
{
	struct chosen_cgroup *group = VECTOR_ADD(*chosen);

	group->folder = memory_copy_string(folder);
	group->path = group->folder + mount_length;
	group->id = id_of(folder, ".");
	group->parent_id = *group->path ? id_of(folder, "..") : 0;
}

static void choose_named(struct chosen_cgroups *chosen, char *mount, const char *word,
			 struct containers *containers)
{
	AUTO(fts_close) FTS *walk = walk_open(mount);
	struct trace *trace = containers->trace;

	for (FTSENT *entry; (entry = next_group(walk));) {
		const char *path = entry->fts_level ? entry->fts_path + strlen(mount) : "/";
		string_id container = STRING_EMPTY;

		if (word[0] != '/')
			container = container_in(containers, trace_name(trace, path));
		if (!cgroup_is_named(word, path, trace_string(trace, container)->text))
			continue;
		choose(chosen, entry->fts_path, strlen(mount));
		fts_set(walk, entry, FTS_SKIP);
	}
}

int cgroups_choose(struct chosen_cgroups *chosen, const struct words *words,
		   struct containers *containers, struct error *err)
{
	if (!words->count)
		return 0;
	AUTO(free) char *mount = host_cgroup_folder(err);

	if (!mount)
		return error_wrap(err, "--cgroup");
	for (size_t i = 0; i < words->count; i++) {
		size_t before = chosen->count;

		choose_named(chosen, mount, words->items[i], containers);
		if (chosen->count == before)
			return error_set(err,
					 "--cgroup: no cgroup, systemd unit, container or pod is "
					 "called '%s' (it must be running; see systemd-cgls)",
					 words->items[i]);
	}
	return 0;
}

void chosen_cgroups_free(struct chosen_cgroups *chosen)
{
	for (size_t i = 0; i < chosen->count; i++)
		free(chosen->items[i].folder);
	VECTOR_FREE(*chosen);
}

void cgroup_each_process(const struct chosen_cgroup *group, void (*found)(void *context, int pid),
			 void *context)
{
	AUTO(fts_close) FTS *walk = walk_open(group->folder);
	AUTO_VALUE(buffer_free) struct buffer pids = { 0 };
	struct error ignored;

	for (const FTSENT *entry; (entry = next_group(walk));) {
		AUTO(free) char *path = memory_format("%s/cgroup.procs", entry->fts_path);
		char *at = NULL;

		if (textfile_read(AT_FDCWD, path, &pids, &ignored) == 0)
			at = pids.data;
		/* A process outside this pid namespace is listed as 0. */
		for (; at && *at; at += strspn(at, "\n")) {
			int pid = (int)strtol(at, &at, 10);

			if (pid)
				found(context, pid);
		}
	}
}
