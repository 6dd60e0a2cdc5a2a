/* Task identity through renames, reuse and exec, and what a sweep frees. */
#include <setjmp.h>
#include <stdarg.h>

#include "base/units.h"
#include "event/tasks.h"

#include <cmocka.h>

static void a_tid_is_looked_up_as_it_was(void **state)
{
	AUTO(trace_destroy) struct trace *trace = trace_create();
	AUTO(tasks_destroy) struct tasks *tasks = tasks_create(trace);

	trace->info.live = true;
	task_info_id born = tasks_begin(tasks, 10, 5, 4, trace_name(trace, "sh"));
	task_info_id renamed = tasks_update(tasks, 20, 5, ID_UNKNOWN, trace_name(trace, "worker"));
	task_info_id leader = tasks_move(tasks, 30, 5, 4);
	task_info_id reused = tasks_begin(tasks, 40, 5, 5, trace_name(trace, "sh"));

	assert_int_equal(tasks_at(tasks, 5, 0, 19), born);
	assert_int_equal(tasks_at(tasks, 5, 0, 20), renamed);
	assert_int_equal(tasks_at(tasks, 5, 0, 40), reused);
	assert_int_equal(trace_task_info(trace, leader)->task, trace_task_info(trace, born)->task);
	assert_int_equal(trace_task_info(trace, leader)->tid, 4);
	assert_int_not_equal(trace_task_info(trace, reused)->task,
			     trace_task_info(trace, born)->task);
}

static void tasks_that_ended_cost_nothing(void **state)
{
	AUTO(trace_destroy) struct trace *trace = trace_create();
	AUTO(tasks_destroy) struct tasks *tasks = tasks_create(trace);

	trace->info.live = true;
	task_info_id init = tasks_begin(tasks, 0, 1, 1, trace_name(trace, "init"));

	for (int32_t tid = 2; tid < 20000; tid++) {
		int64_t time = tid * NS_PER_S;

		tasks_begin(tasks, time, tid, tid,
			    names_add(&trace->names, (const char *)&tid, sizeof(tid)));
		tasks_end(tasks, time, tid);
		tasks_forget_before(tasks, time);
		if (tid % 100 == 0) {
			tasks_keep(tasks);
			trace_sweep(trace);
		}
	}
	assert_in_range(trace->task_infos.count, 1, 200);
	assert_in_range(trace->names.all.count, 1, 200);
	assert_int_equal(tasks_find(tasks, 1), init);
	assert_string_equal(trace_string(trace, trace_task_info(trace, init)->comm)->text, "init");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_tid_is_looked_up_as_it_was),
		cmocka_unit_test(tasks_that_ended_cost_nothing),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
