/* Numbers as text, units, the map and the histogram, each against a plainer way to the answer. */
#include <inttypes.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/digits.h"
#include "base/histogram.h"
#include "base/map.h"
#include "base/units.h"
#include "support/random_trace.h"

#include <cmocka.h>

static void digits_equal_printf(void **state)
{
	uint64_t seed = 1, power = 1;

	for (unsigned i = 0; i < 200000; i++) {
		uint64_t value = i < 40 ? (power *= i % 2 || !i ? 1 : 10) - i % 2
					: random_next(&seed) >> i % 64;
		char ours[4 * DIGITS_ROOM], theirs[4 * DIGITS_ROOM];

		*put_hex(PUT_LITERAL(
				 put_int(PUT_LITERAL(put_uint(ours, value), " "), (int64_t)value),
				 " "),
			 value) = '\0';
		snprintf(theirs, sizeof(theirs), "%" PRIu64 " %" PRId64 " 0x%" PRIx64, value,
			 (int64_t)value, value);
		assert_string_equal(ours, theirs);
	}
}

static void units_are_exact(void **state)
{
	struct error err;
	uint64_t bytes;
	int64_t ns;

	assert_true(!parse_duration("0.3s", &ns, &err) && ns == 300000000);
	assert_true(!parse_duration("50us", &ns, &err) && ns == 50000);
	assert_true(!parse_size("1.5M", &bytes, &err) && bytes == 1572864);
	assert_true(parse_duration("9999999999h", &ns, &err) < 0 &&
		    parse_duration("ms", &ns, &err) < 0);
	assert_string_equal(duration_text(999).text, "999ns");
	assert_string_equal(duration_text(1255000).text, "1.26ms");
	assert_string_equal(size_text(16 << 20).text, "16.0MiB");
	assert_string_equal(count_text(1234567).text, "1,234,567");
}

static void the_map_agrees_with_an_array(void **state)
{
	AUTO_VALUE(map_free) struct map map = { 0 };
	uint64_t truth[512] = { 0 }, seed = 2;

	for (uint64_t step = 1; step < 200000; step++) {
		uint64_t key = random_next(&seed) % ARRAY_COUNT(truth);
		const uint64_t *found = map_find(&map, key / 4, key % 4);

		assert_int_equal(found ? *found : 0, truth[key]);
		if (random_next(&seed) % 2)
			*map_at(&map, key / 4, key % 4) = truth[key] = step;
		else if (map_remove(&map, key / 4, key % 4))
			truth[key] = 0;
	}
}

static void percentiles_are_within_one_percent(void **state)
{
	AUTO_VALUE(histogram_free) struct histogram histogram = { 0 };

	for (uint64_t i = 1; i <= 10000; i++)
		histogram_add(&histogram, i * i * i);
	for (uint64_t percent = 1; percent <= 100; percent++) {
		uint64_t exact = percent * percent * percent * 1000000;

		assert_in_range(histogram_percentile(&histogram, (double)percent),
				exact - exact / 100, exact + exact / 100);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(digits_equal_printf),
		cmocka_unit_test(units_are_exact),
		cmocka_unit_test(the_map_agrees_with_an_array),
		cmocka_unit_test(percentiles_are_within_one_percent),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
