/* Finds the moment at which an I/O that had not completed yet was already sure to be a hit. */
#pragma once

#include "select/where.h"

struct overdue_limit {
	unsigned field; /* IOS_Q2C, IOS_Q2D or IOS_D2C */
	int64_t ns;
};

struct overdue {
	struct where *where;
	VECTOR(struct overdue_limit) limits;
	int64_t soonest_ns; /* no I/O is overdue at a lower age; TIME_MAX without limits */
	int64_t latest_ns;  /* none becomes overdue at a higher age */
	struct batch *trial;
};

/* Whether a test is one of <, <=, > and >= with a duration, which it then gives. */
bool overdue_limit_of(const struct where_node *node, int64_t *ns);

void overdue_init(struct overdue *overdue, struct where *where, struct trace *trace);
void overdue_free(struct overdue *overdue);

/*
 * The age at which the `ios` row became overdue, or -1. It is known to have been outstanding until
 * it was `age_ns` old.
 */
int64_t overdue_age(struct overdue *overdue, const struct batch *batch, uint32_t io,
		    int64_t age_ns);
/* Takes from an `ios` row all that happened after it was `age_ns` old. q2c and d2c run to then. */
void io_rewind(struct row io, int64_t age_ns);
