/* Implements ktrail's SQL functions. */
#include "sql/functions.h"

#include <math.h>
#include <string.h>

#include "base/vector.h"
#include "event/codes.h"

/* Integers stay exact: only a group with a real number in it is ranked as real numbers. */
struct sample {
	VECTOR(int64_t) keys;
	bool real;
	double percent;
};

/* Turns a double's bits into an integer that sorts as it does, and back. */
static int64_t flip_negative(int64_t bits)
{
	return bits < 0 ? bits ^ INT64_MAX : bits;
}

static int64_t key_of_real(double real)
{
	int64_t bits;

	memcpy(&bits, &real, sizeof(bits));
	return flip_negative(bits);
}

static double real_of_key(int64_t key)
{
	int64_t bits = flip_negative(key);
	double real;

	memcpy(&real, &bits, sizeof(real));
	return real;
}

static bool is_number(sqlite3_value *value)
{
	int type = sqlite3_value_numeric_type(value);

	return type == SQLITE_INTEGER || type == SQLITE_FLOAT;
}

static void sample_add(struct sample *sample, sqlite3_value *value)
{
	if (sqlite3_value_type(value) == SQLITE_FLOAT && !sample->real) {
		for (size_t i = 0; i < sample->keys.count; i++)
			sample->keys.items[i] = key_of_real((double)sample->keys.items[i]);
		sample->real = true;
	}
	*VECTOR_ADD(sample->keys) = sample->real ? key_of_real(sqlite3_value_double(value))
						 : sqlite3_value_int64(value);
}

static void percentile_step(sqlite3_context *context, int count, sqlite3_value **arguments)
{
	struct sample *sample = sqlite3_aggregate_context(context, sizeof(*sample));
	double percent = count < 2 ? 50 : sqlite3_value_double(arguments[1]);

	if (!sample)
		sqlite3_result_error_nomem(context);
	else if (count == 2 && (!is_number(arguments[1]) || percent < 0 || percent > 100 ||
				(sample->keys.count && percent != sample->percent)))
		sqlite3_result_error(
			context,
			"the second argument of percentile() must be a constant from 0 "
			"to 100",
			-1);
	else if (is_number(arguments[0])) {
		sample->percent = percent;
		sample_add(sample, arguments[0]);
	} else if (sqlite3_value_type(arguments[0]) != SQLITE_NULL)
		sqlite3_result_error(context, "percentile() and median() take numbers", -1);
}

/* The key that sorting would put at `rank`, found a byte at a time, so in linear time. */
static int64_t select_rank(int64_t *keys, size_t count, size_t rank)
{
	for (int shift = 56; shift >= 0 && count > 1; shift -= 8) {
		size_t counts[256] = { 0 }, byte = 0, kept = 0;

		for (size_t i = 0; i < count; i++)
			counts[((uint64_t)keys[i] ^ BIT(63)) >> shift & 255]++;
		while (rank >= counts[byte])
			rank -= counts[byte++];
		for (size_t i = 0; i < count; i++)
			if ((((uint64_t)keys[i] ^ BIT(63)) >> shift & 255) == byte)
				keys[kept++] = keys[i];
		count = kept;
	}
	return keys[0];
}

static void percentile_final(sqlite3_context *context)
{
	struct sample *sample = sqlite3_aggregate_context(context, 0);

	if (!sample || !sample->keys.count)
		return;
	size_t count = sample->keys.count;
	/* The allowance keeps 99.9% of 1,000 from rounding up to the last. */
	double rank = ceil(sample->percent * (double)count / 100 * (1 - 1e-14));
	int64_t key = select_rank(sample->keys.items, count, MIN((size_t)MAX(rank, 1), count) - 1);

	if (sample->real)
		sqlite3_result_double(context, real_of_key(key));
	else
		sqlite3_result_int64(context, key);
	VECTOR_FREE(sample->keys);
}

static void errno_name_function(sqlite3_context *context, int count, sqlite3_value **arguments)
{
	int64_t result = sqlite3_value_int64(arguments[0]);

	if (result_is_error((uint64_t)result))
		sqlite3_result_text(context, errno_name(-result), -1, SQLITE_STATIC);
}

static void signal_name_function(sqlite3_context *context, int count, sqlite3_value **arguments)
{
	sqlite3_result_text(context, signal_name(sqlite3_value_int64(arguments[0])), -1,
			    SQLITE_STATIC);
}

void functions_register(sqlite3 *db)
{
	int flags = SQLITE_UTF8 | SQLITE_DETERMINISTIC | SQLITE_INNOCUOUS;

	sqlite3_create_function(db, "percentile", 2, flags, NULL, NULL, percentile_step,
				percentile_final);
	sqlite3_create_function(db, "median", 1, flags, NULL, NULL, percentile_step,
				percentile_final);
	sqlite3_create_function(db, "errno_name", 1, flags, NULL, errno_name_function, NULL, NULL);
	sqlite3_create_function(db, "signal_name", 1, flags, NULL, signal_name_function, NULL,
				NULL);
}
