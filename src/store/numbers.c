/* Codes columns of numbers. */
#include "store/numbers.h"

static uint64_t *zeroed_history(struct buffer *scratch, size_t count)
{
	return memset(buffer_reserve(scratch, count * sizeof(uint64_t)), 0,
		      count * sizeof(uint64_t));
}

static inline size_t group_of(struct grouping grouping, size_t row)
{
	return grouping.of_row ? grouping.of_row[row] : 0;
}

static inline unsigned bits_in(uint64_t value)
{
	return 63 - (unsigned)__builtin_clzll(value << 1 | value >> 63 << 63 | 1);
}

/* A sample is enough to choose by. It is a run of rows, so that predictions have their history. */
#define SAMPLE_ROWS 512

static enum prediction choose(const uint64_t *values, struct presence presence, unsigned shift,
			      struct grouping contexts, struct grouping keys,
			      struct buffer *scratch)
{
	uint64_t *by_context = zeroed_history(scratch, contexts.count + keys.count);
	uint64_t *by_key = by_context + contexts.count;
	uint64_t costs[PREDICTIONS] = { 0 };
	enum prediction best = PREDICT_NOTHING;

	for (size_t row = 0, taken = 0; row < presence.rows && taken < SAMPLE_ROWS; row++) {
		if (!(presence.masks[row] & presence.bit))
			continue;
		uint64_t value = (uint64_t)((int64_t)values[taken++] >> shift);
		uint64_t *context = &by_context[group_of(contexts, row)];
		uint64_t *key = &by_key[group_of(keys, row)];

		costs[PREDICT_NOTHING] += bits_in(value);
		costs[PREDICT_ZERO] += bits_in(zigzag(value));
		costs[PREDICT_BY_CONTEXT] += bits_in(zigzag(value - *context));
		costs[PREDICT_BY_KEY] += bits_in(zigzag(value - *key));
		*context = *key = value;
	}
	for (enum prediction other = PREDICT_ZERO; other < PREDICTIONS; other++)
		best = costs[other] < costs[best] ? other : best;
	return best;
}

void numbers_encode(struct buffer *out, const uint64_t *values, size_t count,
		    struct presence presence, struct grouping contexts, struct grouping keys,
		    struct buffer *scratch)
{
	uint64_t any = BIT(63);

#pragma GCC unroll 8
	for (size_t i = 0; i < count; i++)
		any |= values[i];
	unsigned shift = (unsigned)__builtin_ctzll(any);
	enum prediction prediction = choose(values, presence, shift, contexts, keys, scratch);
	struct grouping grouping = prediction == PREDICT_BY_KEY ? keys : contexts;
	uint64_t *history = zeroed_history(scratch, grouping.count);
	char *at = buffer_reserve(out, 2 + count * VARINT_MAX);

	*at++ = (char)prediction;
	*at++ = (char)shift;
	for (size_t i = 0; prediction < PREDICT_BY_CONTEXT && i < count; i++) {
		uint64_t value = (uint64_t)((int64_t)values[i] >> shift);

		at = put_varint(at, prediction == PREDICT_ZERO ? zigzag(value) : value);
	}
	for (size_t row = 0; prediction >= PREDICT_BY_CONTEXT && row < presence.rows; row++) {
		if (!(presence.masks[row] & presence.bit))
			continue;
		uint64_t value = (uint64_t)((int64_t)*values++ >> shift);
		uint64_t *last = &history[group_of(grouping, row)];

		at = put_varint(at, zigzag(value - *last));
		*last = value;
	}
	buffer_commit(out, at);
}

enum prediction numbers_prediction(struct cursor in)
{
	uint8_t prediction;

	return cursor_u8(&in, &prediction) && prediction < PREDICTIONS ? prediction : PREDICTIONS;
}

/* `prediction` is a constant in each caller, which so gets a loop without those branches. */
static inline __attribute__((always_inline)) bool
decode_as(enum prediction prediction, struct cursor in, unsigned shift, uint64_t *values,
	  struct presence presence, struct grouping grouping, uint64_t *history)
{
	for (size_t row = 0; row < presence.rows; row++) {
		uint64_t value;

		if (!(presence.masks[row] & presence.bit))
			continue;
		if (!cursor_varint(&in, &value))
			return false;
		if (prediction != PREDICT_NOTHING)
			value = unzigzag(value);
		if (prediction >= PREDICT_BY_CONTEXT)
			value = history[group_of(grouping, row)] += value;
		values[row] = value << shift;
	}
	return true;
}

/* The usual column: every row has a value, of one byte. */
static inline __attribute__((always_inline)) bool
decode_bytes_as(enum prediction prediction, struct cursor in, unsigned shift, uint64_t *values,
		const uint32_t *groups, uint64_t *history)
{
	unsigned all_bits = 0;

#pragma GCC unroll 4
	for (size_t row = 0; row < cursor_left(&in); row++) {
		uint64_t value = in.at[row];

		all_bits |= (unsigned)value;
		if (prediction != PREDICT_NOTHING)
			value = unzigzag(value);
		if (prediction >= PREDICT_BY_CONTEXT)
			value = history[groups[row]] += value;
		values[row] = value << shift;
	}
	return all_bits < 0x80;
}

bool numbers_decode(struct cursor in, uint64_t *values, struct presence presence,
		    struct grouping grouping, struct buffer *scratch)
{
	enum prediction prediction = numbers_prediction(in);
	uint64_t *history = zeroed_history(scratch, grouping.count);
	uint8_t shift;

	if (prediction == PREDICTIONS || !cursor_skip(&in, 1) || !cursor_u8(&in, &shift) ||
	    shift > 63)
		return false;
	if (presence.in_all && cursor_left(&in) == presence.rows) {
		if (prediction == PREDICT_NOTHING)
			return decode_bytes_as(PREDICT_NOTHING, in, shift, values, NULL, NULL);
		if (prediction == PREDICT_ZERO)
			return decode_bytes_as(PREDICT_ZERO, in, shift, values, NULL, NULL);
		if (grouping.of_row)
			return decode_bytes_as(PREDICT_BY_CONTEXT, in, shift, values,
					       grouping.of_row, history);
	}
	if (prediction == PREDICT_NOTHING)
		return decode_as(PREDICT_NOTHING, in, shift, values, presence, grouping, history);
	if (prediction == PREDICT_ZERO)
		return decode_as(PREDICT_ZERO, in, shift, values, presence, grouping, history);
	if (grouping.of_row)
		return decode_as(PREDICT_BY_KEY, in, shift, values, presence, grouping, history);
	return decode_as(PREDICT_BY_CONTEXT, in, shift, values, presence, (struct grouping){ 0 },
			 history);
}
