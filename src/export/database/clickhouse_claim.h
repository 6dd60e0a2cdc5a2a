/*
 * Keeps two loads of one trace from running at once, which would both send the rows that the tables
 * lack. ClickHouse has no locks, so a load writes a claim to the table trace_loads and then looks
 * for others. Of two that do so together at least one sees the other, and steps back.
 */
#pragma once

#include <signal.h>

#include "export/database/clickhouse_tables.h"

/* Set the first five, and zero the rest. */
struct clickhouse_claim {
	struct clickhouse_tables *tables;
	const char *host, *trace_id;
	const volatile sig_atomic_t *stop; /* ends the wait; or NULL */
	PRINTF_LIKE(1, 2) void (*tell)(const char *format, ...);

	char *loader; /* who holds it, or NULL */
	int64_t renewals, renewed_at;
};

int clickhouse_claims_provide(struct clickhouse_tables *tables, struct error *err);
/* Waits until no other load has a claim on the trace. */
int clickhouse_claim_take(struct clickhouse_claim *claim, struct error *err);
/* Call often, and before each INSERT. It fails if the claim has run out. */
int clickhouse_claim_renew(struct clickhouse_claim *claim, struct error *err);
/* If the server cannot be told, the claim runs out by itself. */
void clickhouse_claim_release(struct clickhouse_claim *claim);
