/* Whatever the verdicts and whenever they come, the kept events come out once and in order. */
#include <setjmp.h>
#include <stdarg.h>

#include "base/units.h"
#include "capture/bpf/deferred.h"
#include "event/source.h"
#include "support/random_trace.h"

#include <cmocka.h>

#define EVENTS 200000
#define OPEN_IDS 8

struct run {
	struct deferred deferred;
	struct batch *out;
	bool kept[EVENTS];
	int64_t next, watermark; /* an event's time is its number */
};

static bool is_kept(uint64_t id)
{
	return id % 3;
}

static void check_output(struct run *run, int64_t limit)
{
	deferred_release(&run->deferred, run->out, &limit);
	for (uint32_t i = 0; i < run->out->count; i++) {
		while (!run->kept[run->next])
			run->next++;
		assert_int_equal(run->out->time[i], run->next);
		assert_int_equal(row_get(batch_row(run->out, i), FAULT_ADDRESS), run->next++);
		assert_in_range(run->out->time[i], run->watermark, limit - 1);
	}
	run->watermark = limit;
	batch_clear(run->out);
}

static void kept_events_come_out_in_order(void **state)
{
	AUTO(trace_destroy) struct trace *trace = trace_create();
	AUTO(batch_destroy) struct batch *out = batch_create(trace);
	AUTO(free) struct run *run = NEW(struct run);
	uint64_t seed = 1, oldest_id = 1;
	struct batch *target = deferred_target(&run->deferred, run->out = out);

	for (int64_t time = 0; time < EVENTS; time++) {
		uint64_t id = oldest_id + random_next(&seed) % OPEN_IDS;
		bool noted = time % 40000 < 20000 && random_next(&seed) % 500 == 0;

		row_set(batch_add(target, EVENT_PAGE_FAULT, time, 0, TASK_INFO_NONE), FAULT_ADDRESS,
			(uint64_t)time);
		run->kept[time] = !noted || is_kept(id);
		if (noted)
			deferred_note(&run->deferred, id);
		if (random_next(&seed) % 1000 == 0 || time >= EVENTS - OPEN_IDS) {
			deferred_decide(&run->deferred, oldest_id,
					is_kept(oldest_id) ? VERDICT_KEEP : VERDICT_DROP);
			oldest_id++;
		}
		if (random_next(&seed) % 3000 == 0) {
			check_output(run, time + 1);
			target = deferred_target(&run->deferred, out);
		}
	}
	while (run->watermark < TIME_MAX)
		check_output(run, TIME_MAX);
	assert_int_equal(run->next, EVENTS);
	assert_int_equal(run->deferred.verdicts.count, 0);
	deferred_free(&run->deferred);
}

static void a_verdict_that_never_comes_is_a_drop(void **state)
{
	AUTO(trace_destroy) struct trace *trace = trace_create();
	AUTO(batch_destroy) struct batch *out = batch_create(trace);
	AUTO_VALUE(deferred_free) struct deferred deferred = { 0 };
	int64_t limit = 100;

	batch_add(deferred_target(&deferred, out), EVENT_BLOCK_QUEUE, 10, 0, TASK_INFO_NONE);
	deferred_note(&deferred, 1);
	batch_add(out, EVENT_PAGE_FAULT, 20, 0, TASK_INFO_NONE);
	assert_true(deferred_release(&deferred, out, &limit));
	assert_int_equal(limit, 10);
	assert_int_equal(out->count, 0);
	limit = 2 * NS_PER_S;
	assert_false(deferred_release(&deferred, out, &limit));
	assert_int_equal(out->count, 1);
	assert_int_equal(out->type[0], EVENT_PAGE_FAULT);
}

static int hold_a_loss(struct source *source, struct batch *out, struct error *err)
{
	AUTO_VALUE(deferred_free) struct deferred deferred = { 0 };
	int64_t limit = 3;

	batch_add(deferred_target(&deferred, out), EVENT_PAGE_FAULT, 1, 0, TASK_INFO_NONE);
	deferred_note(&deferred, 1);
	batch_add_lost(out, 2, 0, "bpf", 1, 7);
	deferred_decide(&deferred, 1, VERDICT_KEEP);
	deferred_release(&deferred, out, &limit);
	return 1;
}

static void a_loss_that_was_held_counts_once(void **state)
{
	AUTO(trace_destroy) struct trace *trace = trace_create();
	AUTO(batch_destroy) struct batch *out = batch_create(trace);
	struct source source = { &(struct source_ops){ .next = hold_a_loss }, trace };

	assert_int_equal(source_next(&source, out, &(struct error){ 0 }), 1);
	assert_int_equal(trace->info.gaps, 1);
	assert_int_equal(trace->info.lost, 7);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(kept_events_come_out_in_order),
		cmocka_unit_test(a_verdict_that_never_comes_is_a_drop),
		cmocka_unit_test(a_loss_that_was_held_counts_once),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
