/* The table of dirty pages against a plain array: it may forget an owner, but never mistake one. */
#include <setjmp.h>
#include <stdarg.h>

#include "base/units.h"
#include "capture/bpf/dirty.h"
#include "support/random_trace.h"

#include <cmocka.h>

#define FILES 8
#define STEPS 200000

struct model {
	struct dirty_table table;
	uint64_t pages;
	uint32_t *owners; /* of the dirty pages */
	uint64_t forgotten;
};

static void write_back(struct model *model, struct page_range range)
{
	for (uint64_t page = range.first; page < range.end; page++) {
		uint32_t *truth = &model->owners[range.file_id * model->pages + page];
		uint32_t entry = dirty_take(&model->table, range.file_id, page);

		if (*truth && !entry)
			model->forgotten++;
		else if (*truth)
			assert_int_equal(entry, *truth | PAGE_OF_SCOPE | PAGE_DIRTY);
		else
			assert_false(entry & PAGE_DIRTY);
		*truth = 0;
	}
}

static void step(struct model *model, uint64_t *seed)
{
	struct page_range range = { random_next(seed) % FILES, random_next(seed) % model->pages };
	uint32_t *owners = &model->owners[range.file_id * model->pages];
	uint32_t owner = 1 + random_next(seed) % 100, choice = random_next(seed) % 10000;

	range.end = range.first + 1 + random_next(seed) % 100;
	range.end = MIN(range.end, model->pages);
	model->table.now += NS_PER_MS;
	if (!choice) {
		dirty_truncate(&model->table, range.file_id, range.first);
		memset(owners + range.first, 0, (model->pages - range.first) * sizeof(*owners));
	} else if (choice < 6000) {
		write_back(model, range);
	} else {
		dirty_set_folio(&model->table, range, owner | PAGE_OF_SCOPE);
		dirty_set_written(&model->table, range, owner | PAGE_OF_SCOPE);
		for (uint64_t page = range.first; page < range.end; page++)
			owners[page] = owner;
	}
}

static void run_model(uint64_t pages, bool fits)
{
	AUTO(free) uint32_t *owners = NEW_ARRAY(uint32_t, FILES * pages);
	struct model model = { .pages = pages, .owners = owners };
	uint64_t seed = 1, counted = 0, dirty = 0;

	dirty_init(&model.table, 0);
	for (unsigned i = 0; i < STEPS; i++)
		step(&model, &seed);
	for (uint64_t file = 0; file < FILES; file++)
		counted += dirty_count(&model.table, file);
	for (uint64_t i = 0; i < FILES * pages; i++)
		dirty += !!owners[i];
	assert_true(fits ? counted == dirty : counted < dirty);
	assert_int_equal(!model.forgotten, fits);
	assert_int_equal(!model.table.overflowed, fits);
	assert_true(model.table.chunks.count <= model.table.chunk_limit);
	dirty_free(&model.table);
}

static void every_owner_is_known_while_the_pages_fit(void **state)
{
	run_model(8000, true);
}

static void a_full_table_forgets_and_says_so(void **state)
{
	run_model(50000, false);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_owner_is_known_while_the_pages_fit),
		cmocka_unit_test(a_full_table_forgets_and_says_so),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
