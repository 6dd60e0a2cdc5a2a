/* Sets a list's bar anew for each step, and weeds the list out. */
#include "export/html/slow_list.h"

#include "select/subject.h"

#define SLOWEST_IN_ALL 50
#define SLOWEST_IN_STEP 2
#define PROCESSES_MAX 100 /* whose slowest is kept for their own sake */
#define ROWS_BEFORE_WEEDING 2048
#define FIRST_PIECE 32

enum {
	TIME,
	DURATION
};

struct step_record {
	uint64_t longest[SLOWEST_IN_STEP]; /* each is a duration + 1, the longest first */
	uint32_t seen;
};

struct slow_list {
	struct answer *answer;
	const struct axis *axis;
	uint64_t overall_bar;
	struct step_record steps[AXIS_STEPS];
};

struct slow_list *slow_list_create(const struct question *question,
				   const struct answer_options *options, const struct axis *axis)
{
	struct slow_list *list = NEW(struct slow_list);

	list->answer = answer_create(question, options);
	list->answer->options.listed = SIZE_MAX;
	list->axis = axis;
	return list;
}

void slow_list_destroy(struct slow_list *list)
{
	answer_destroy(list->answer);
	free(list);
}

/* Returns whether the row is among the slowest of its step so far. */
static bool record(struct slow_list *list, const struct answer_row *row)
{
	uint64_t *longest = list->steps[axis_step(list->axis, (int64_t)row->values[TIME])].longest;
	uint64_t entry = row->values[DURATION] + 1;
	size_t place = SLOWEST_IN_STEP - 1;

	if (entry <= longest[place])
		return false;
	for (; place && longest[place - 1] < entry; place--)
		longest[place] = longest[place - 1];
	longest[place] = entry;
	return true;
}

static void weed(struct slow_list *list)
{
	struct answer *answer = list->answer;
	AUTO_VALUE(map_free) struct map processes = { 0 };
	size_t kept = 0;

	for (size_t step = 0; step < AXIS_STEPS; step++)
		memset(list->steps[step].longest, 0, sizeof(list->steps[step].longest));
	answer_sort(answer, answer->question->order[0]);
	for (size_t i = 0; i < answer->rows.count; i++) {
		struct answer_row *row = answer->rows.items[i];
		int32_t pid = subject_pid(trace_task_info(answer->trace, row->who));
		bool leads_process = processes.count < PROCESSES_MAX &&
				     !(*map_at(&processes, (uint32_t)pid, 0))++;

		if (record(list, row) || leads_process || i < SLOWEST_IN_ALL) {
			answer->rows.items[i] = answer->rows.items[kept];
			answer->rows.items[kept++] = row;
		}
	}
	answer_keep_first(answer, kept);
	if (kept >= SLOWEST_IN_ALL)
		list->overall_bar = answer->rows.items[SLOWEST_IN_ALL - 1]->values[DURATION] + 1;
}

/* A step's bar starts at nothing, so its first calls come in small pieces, which raise it. */
static void add_run(struct slow_list *list, const struct batch *batch, struct step_run run)
{
	struct answer *answer = list->answer;
	struct step_record *step = &list->steps[run.step];

	for (uint32_t first = run.first, size; first < run.end; first += size) {
		size_t known = answer->rows.count;

		size = MIN(run.end - first, MAX(step->seen, FIRST_PIECE));
		step->seen = MIN(step->seen + size, BATCH_EVENTS);
		answer->bar = MIN(step->longest[SLOWEST_IN_STEP - 1], list->overall_bar);
		answer_add_part(answer, batch, first, first + size);
		for (size_t i = known; i < answer->rows.count; i++)
			record(list, answer->rows.items[i]);
		if (answer->rows.count > ROWS_BEFORE_WEEDING)
			weed(list);
	}
}

void slow_list_add(struct slow_list *list, const struct batch *batch, const struct step_runs *runs)
{
	for (size_t i = 0; i < runs->all.count; i++)
		if (runs->all.items[i].first >= batch->first_result)
			add_run(list, batch, runs->all.items[i]);
}

void slow_list_fold(struct slow_list *list)
{
	memset(list->steps, 0, sizeof(list->steps));
	weed(list);
}

struct answer *slow_list_finish(struct slow_list *list)
{
	weed(list);
	answer_finish(list->answer);
	return list->answer;
}
