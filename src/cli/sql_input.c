/* Opens the dataset that a command line means. */
#include "cli/sql_input.h"

#include <sys/stat.h>

#include "base/units.h"
#include "cli/messages.h"

#define BAR_WIDTH 30

static bool can_reopen(const struct words *paths)
{
	for (size_t i = 0; i < paths->count; i++) {
		struct stat status;

		if (!strcmp(paths->items[i], "-") || stat(paths->items[i], &status) < 0 ||
		    !(S_ISREG(status.st_mode) || S_ISDIR(status.st_mode)))
			return false;
	}
	return paths->count > 0;
}

struct dataset *reading_dataset(struct reading *reading, struct error *err)
{
	bool live = reading->trace->info.live;
	struct dataset_input input = {
		.source = reading->source,
		.pipeline = live ? reading->pipeline : NULL,
		.paths = can_reopen(&reading->paths) ? &reading->paths : NULL,
		.selection = &reading->selection,
		.stop = reading->stop,
	};

	if (live) {
		reading_want_events(reading);
		for (type_id type = EVENT_PROCESS_SNAPSHOT; type_is_process(type); type++)
			trace_want(reading->trace, type, ALL_FIELDS);
	}
	struct dataset *dataset = dataset_open(&input, err);

	/* The signal that ended a capture does not mean the work that follows. */
	if (dataset && live && dataset->stop && *dataset->stop)
		dataset->stop = NULL;
	return dataset;
}

void show_load_progress(const struct load_progress *progress)
{
	if (!progress_due())
		return;
	uint64_t percent = MIN(100 * progress->events / MAX(progress->all_events, 1), 100);

	progress_show("[%-*.*s] %3u%%, %s rows", BAR_WIDTH, (int)(percent * BAR_WIDTH / 100),
		      "##############################", (unsigned)percent,
		      count_text(progress->rows).text);
}
