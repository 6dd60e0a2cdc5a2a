/*
 * Each duration that the condition compares q2c, q2d or d2c with is a limit. The condition is
 * tried on the I/O as it stood just after each limit, and again as if it stayed that way for ever:
 * `q2c > 1s and q2c < 2s` must wait for the completion.
 */
#include "answers/watch/overdue.h"

#include "base/units.h"

bool overdue_limit_of(const struct where_node *node, int64_t *ns)
{
	struct error ignored;
	uint64_t plain;

	if (node->op < WHERE_LESS || node->op > WHERE_GREATER_EQUAL)
		return false;
	if (!parse_uint(node->value, &plain))
		return parse_duration(node->value, ns, &ignored) == 0;
	*ns = (int64_t)MIN(plain, INT64_MAX);
	return true;
}

static void add_limit(struct overdue *overdue, const struct event_type *ios,
		      const struct where_node *node, int64_t ns)
{
	int field = type_field(ios, node->field);

	if ((node->event && strcmp(node->event, ios->name)) ||
	    (field != IOS_Q2C && field != IOS_Q2D && field != IOS_D2C))
		return;
	*VECTOR_ADD(overdue->limits) = (struct overdue_limit){ (unsigned)field, ns };
	overdue->soonest_ns = MIN(overdue->soonest_ns, ns);
	overdue->latest_ns = MAX(overdue->latest_ns, field == IOS_Q2C ? ns : TIME_MAX);
}

void overdue_init(struct overdue *overdue, struct where *where, struct trace *trace)
{
	const struct where_tree *tree = where_tree(where);

	*overdue = (struct overdue){ where, .soonest_ns = TIME_MAX, .trial = batch_create(trace) };
	for (size_t i = 0; i < tree->nodes.count; i++) {
		const struct where_node *node = &tree->nodes.items[i];
		int64_t ns;

		if (overdue_limit_of(node, &ns))
			add_limit(overdue, trace_type(trace, RESULT_IOS), node, ns);
	}
}

void overdue_free(struct overdue *overdue)
{
	VECTOR_FREE(overdue->limits);
	if (overdue->trial)
		batch_destroy(overdue->trial);
}

static int64_t phase_or_never(struct row io, unsigned field)
{
	return row_has(io, field) ? (int64_t)row_value(io, field) : TIME_MAX;
}

/* From when it is plain that the I/O will be issued, which on dm it never is. */
static int64_t age_in_request(struct row io)
{
	return MIN(MIN(phase_or_never(io, IOS_Q2G), phase_or_never(io, IOS_Q2M)),
		   phase_or_never(io, IOS_Q2D));
}

void io_rewind(struct row io, int64_t age_ns)
{
	uint64_t *present = &io.rows->present[io.index];

	if (phase_or_never(io, IOS_Q2G) > age_ns)
		*present &= ~(BIT(IOS_Q2G) | BIT(IOS_G2I));
	if (phase_or_never(io, IOS_Q2M) > age_ns)
		*present &= ~BIT(IOS_Q2M);
	if (phase_or_never(io, IOS_Q2D) > age_ns)
		*present &= ~(BIT(IOS_Q2D) | BIT(IOS_D2C) | BIT(IOS_I2D) | BIT(IOS_M2D));
	else
		row_set(io, IOS_D2C, (uint64_t)age_ns - row_value(io, IOS_Q2D));
	if (row_get(io, IOS_SLOW_TIME) > (uint64_t)age_ns)
		row_set(io, IOS_SLOW_TIME, (uint64_t)age_ns);
	*present &= ~BIT(IOS_ERROR);
	row_set(io, IOS_Q2C, (uint64_t)age_ns);
}

static bool is_sure_after(struct overdue *overdue, const struct batch *batch, uint32_t io,
			  int64_t age_ns)
{
	const int64_t trials[] = { age_ns + 1, TIME_MAX - 1 };

	batch_clear(overdue->trial);
	struct row row = batch_copy(overdue->trial, batch, io);

	io_rewind(row, age_ns);
	/* Which layer is the slow one is known only at the end. */
	row.rows->present[row.index] &= ~(BIT(IOS_SLOW_DEVICE) | BIT(IOS_SLOW_TIME));
	bool issued = row_has(row, IOS_Q2D), waiting = !issued && age_in_request(row) <= age_ns;

	for (size_t i = 0; i < ARRAY_COUNT(trials); i++) {
		row_set(row, IOS_Q2C, (uint64_t)trials[i]);
		if (issued)
			row_set(row, IOS_D2C, (uint64_t)trials[i] - row_value(row, IOS_Q2D));
		if (waiting)
			row_set(row, IOS_Q2D, (uint64_t)trials[i]);
		if (!where_matches(overdue->where, overdue->trial, 0))
			return false;
	}
	return true;
}

int64_t overdue_age(struct overdue *overdue, const struct batch *batch, uint32_t io, int64_t age_ns)
{
	struct row row = batch_row(batch, io);
	int64_t best = age_ns;

	for (size_t i = 0; age_ns > overdue->soonest_ns && i < overdue->limits.count; i++) {
		struct overdue_limit limit = overdue->limits.items[i];
		int64_t moment = limit.ns;

		if (limit.field == IOS_Q2D)
			moment = MAX(moment, age_in_request(row));
		else if (limit.field == IOS_D2C)
			moment = saturating_add(phase_or_never(row, IOS_Q2D), moment);
		if (moment >= 0 && moment < best && is_sure_after(overdue, batch, io, moment))
			best = moment;
	}
	return best < age_ns ? best : -1;
}
