/* A claim is a loader's rows: one for each renewal, and one with the number -1 for its end. */
#include "export/database/clickhouse_claim.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/scan.h"
#include "base/textfile.h"
#include "base/units.h"

#define TABLE "trace_loads"
#define LIFETIME_S 120
#define RENEW_AFTER_NS (10 * NS_PER_S)
#define POLL_US 200000
#define RELEASED (-1)
#define SERVER_TIME "toInt64(toUInt32(now()))"

int clickhouse_claims_provide(struct clickhouse_tables *tables, struct error *err)
{
	AUTO_VALUE(db_table_free) struct db_table schema = { memory_copy_string(TABLE) };

	db_table_add(&schema, "host", DB_TEXT, true);
	db_table_add(&schema, "trace_id", DB_TEXT, true);
	db_table_add(&schema, "trace_row", DB_INTEGER, true);
	db_table_add(&schema, "time", DB_INTEGER, true);
	db_table_add(&schema, "loader", DB_TEXT, true);
	return clickhouse_tables_provide(tables, &schema, err);
}

/* Names this boot and pid namespace, in which a pid means one process. NULL if it cannot. */
static char *own_place(void)
{
	AUTO_VALUE(buffer_free) struct buffer boot = { 0 };
	struct error ignored;
	struct stat namespace;

	if (textfile_read(AT_FDCWD, "/proc/sys/kernel/random/boot_id", &boot, &ignored) < 0 ||
	    stat("/proc/self/ns/pid", &namespace) < 0)
		return NULL;
	return memory_format("%.36s/%ju ", boot.data, (uintmax_t) namespace.st_ino);
}

/* A load that was killed on this machine need not be waited for. */
static bool has_died(struct cursor loader)
{
	AUTO(free) char *place = own_place();
	uint32_t pid;

	return place && scan_text(&loader, place) && scan_uint_below(&loader, INT32_MAX, &pid) &&
	       pid && kill((pid_t)pid, 0) < 0 && errno == ESRCH;
}

static int write_row(struct clickhouse_claim *claim, int64_t number, struct error *err)
{
	AUTO_VALUE(buffer_free) struct buffer sql = { 0 }, answer = { 0 };

	buffer_add_string(&sql, "INSERT INTO ");
	clickhouse_tables_name(claim->tables, &sql, TABLE);
	buffer_add_string(&sql, " (host, trace_id, trace_row, time, loader) SELECT ");
	clickhouse_quote(&sql, claim->host, '\'');
	buffer_add_string(&sql, ", ");
	clickhouse_quote(&sql, claim->trace_id, '\'');
	buffer_printf(&sql, ", toInt64(%" PRId64 "), " SERVER_TIME ", ", number);
	clickhouse_quote(&sql, claim->loader, '\'');
	claim->renewed_at = monotonic_ns();
	return clickhouse_connection_run(claim->tables->connection, buffer_string(&sql), NULL,
					 &answer, err);
}

/* Returns 1 if another load has a claim, or 0, or -1. */
static int is_contested(struct clickhouse_claim *claim, struct error *err)
{
	AUTO_VALUE(buffer_free) struct buffer sql = { 0 }, answer = { 0 };
	struct cursor loader;

	buffer_add_string(&sql, "SELECT loader FROM ");
	clickhouse_tables_name(claim->tables, &sql, TABLE);
	clickhouse_where_trace(&sql, claim->host, claim->trace_id);
	buffer_printf(&sql,
		      " GROUP BY loader HAVING min(trace_row) != %d AND max(time) > " SERVER_TIME
		      " - %d FORMAT RowBinary",
		      RELEASED, LIFETIME_S);
	if (clickhouse_connection_run(claim->tables->connection, buffer_string(&sql), NULL, &answer,
				      err) < 0)
		return -1;
	for (struct cursor in = buffer_cursor(&answer); cursor_sized(&in, &loader);)
		if (!(claim->loader && scan_equals(loader, claim->loader)) && !has_died(loader))
			return 1;
	return 0;
}

/* Returns 1 if it has had to step back. */
static int try_to_take(struct clickhouse_claim *claim, struct error *err)
{
	AUTO(free) char *place = own_place();
	int contested = is_contested(claim, err);

	if (contested)
		return contested;
	claim->loader =
		memory_format("%s%d %" PRId64, place ? place : "? ", getpid(), monotonic_ns());
	if (write_row(claim, claim->renewals++, err) < 0)
		return -1;
	contested = is_contested(claim, err);
	if (contested)
		clickhouse_claim_release(claim);
	return contested;
}

int clickhouse_claim_take(struct clickhouse_claim *claim, struct error *err)
{
	int contested;

	if (clickhouse_claims_provide(claim->tables, err) < 0)
		return -1;
	for (unsigned tries = 0; (contested = try_to_take(claim, err)) > 0; tries++) {
		if (claim->stop && *claim->stop)
			return error_set(err, "interrupted");
		if (!tries)
			claim->tell(
				"another load of this trace is under way; waiting for it to end");
		/* Two that have both stepped back must not come again together. */
		usleep(POLL_US + (useconds_t)(monotonic_ns() % POLL_US));
	}
	return contested;
}

int clickhouse_claim_renew(struct clickhouse_claim *claim, struct error *err)
{
	int64_t age = monotonic_ns() - claim->renewed_at;

	if (age < RENEW_AFTER_NS)
		return 0;
	if (age > LIFETIME_S * NS_PER_S - RENEW_AFTER_NS)
		return error_set(err, "the load stood still for %s, so another may have taken over",
				 duration_text(age).text);
	return write_row(claim, claim->renewals++, err);
}

void clickhouse_claim_release(struct clickhouse_claim *claim)
{
	struct error ignored;

	if (claim->loader && !clickhouse_connection_is_broken(claim->tables->connection))
		write_row(claim, RELEASED, &ignored);
	free(TAKE(claim->loader));
}
