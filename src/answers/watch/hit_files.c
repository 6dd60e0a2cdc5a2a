/* Names the files so that they sort by time, which is all that pruning needs to know. */
#include "answers/watch/hit_files.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "event/wall_clock.h"

#define NAME_PATTERN "hit-[0-9]*T[0-9]*Z.ktr"

int hit_files_prepare(const struct hit_files *files, struct error *err)
{
	if ((mkdir(files->folder, 0700) < 0 && errno != EEXIST) || access(files->folder, W_OK) < 0)
		return error_errno(err, "cannot save into %s", files->folder);
	return 0;
}

/* In UTC, which has no hour twice. A trace without a calendar counts from 1970. */
static char *path_for(const struct hit_files *files, int64_t wall)
{
	time_t seconds = wall / NS_PER_S;
	char second[32] = "";
	struct tm parts;

	if (gmtime_r(&seconds, &parts))
		strftime(second, sizeof(second), "%Y%m%dT%H%M%S", &parts);
	return memory_format("%shit-%s.%06dZ.ktr", files->folder, second,
			     (int)(wall % NS_PER_S / 1000));
}

struct ktr_writer *hit_files_open(struct hit_files *files, struct trace *trace, int64_t time,
				  struct error *err)
{
	int64_t wall = trace->info.wall_start ? trace_wall_time(trace, time) : time;

	free(files->path);
	files->path = path_for(files, MAX(wall, 0));
	return ktr_writer_open(trace, files->path, &(const struct ktr_limits){ 0 }, err);
}

static int is_hit_file(const struct dirent *entry)
{
	return fnmatch(NAME_PATTERN, entry->d_name, 0) == 0;
}

/* The file that was just written stays, even if the clock has been set back. */
static void prune(const struct hit_files *files)
{
	AUTO(free) struct dirent **entries = NULL;
	int count = files->keep ? scandir(files->folder, &entries, is_hit_file, alphasort) : 0;
	uint64_t left = (uint64_t)MAX(count, 0);

	for (int i = 0; i < count; i++) {
		AUTO(free) char *path = memory_format("%s%s", files->folder, entries[i]->d_name);

		if (left > files->keep && strcmp(path, files->path) != 0 && unlink(path) == 0)
			left--;
		free(entries[i]);
	}
}

int hit_files_close(struct hit_files *files, struct ktr_writer *writer, struct error *err)
{
	int result = ktr_writer_finish(writer, err);

	ktr_writer_destroy(writer);
	prune(files);
	if (result == 0)
		files->on_saved(files->path);
	free(TAKE(files->path));
	return result;
}
