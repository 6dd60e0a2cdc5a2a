/* What an LKET trace holds: a header, and records of kinds that the trace itself describes. */
#pragma once

#include "event/batch.h"

#define LKET_MAGIC 0xAEFCDB6B
#define LKET_FIELDS_MAX 48 /* of a kind in a file, the system's and the user's together */
#define LKET_VALUES_MAX (2 * FIELDS_MAX)

/* Groups and hooks are one number here, so that they can be compared and switched on. */
#define LKET_ID(group, hook) ((uint32_t)(group) << 8 | (hook))

enum lket_id {
	LKET_SYSTEM_FORMAT = LKET_ID(1, 1),
	LKET_USER_FORMAT = LKET_ID(1, 3),
	LKET_DESCRIPTION = LKET_ID(1, 5),
	LKET_SYSCALL_ENTRY = LKET_ID(2, 1),
	LKET_SYSCALL_RETURN = LKET_ID(2, 2),
	LKET_SNAPSHOT = LKET_ID(3, 1),
	LKET_EXEC = LKET_ID(3, 3),
	LKET_FORK = LKET_ID(3, 5),
	LKET_EXIT = LKET_ID(3, 7),
	LKET_ADD_REQUEST = LKET_ID(4, 1),
	LKET_NEXT_REQUEST = LKET_ID(4, 4),
	LKET_COMPLETED_REQUEST = LKET_ID(4, 5),
	LKET_SWITCH = LKET_ID(5, 1),
	LKET_PAGE_FAULT = LKET_ID(7, 1),
	LKET_NET_RECEIVE = LKET_ID(8, 1),
	LKET_NET_TRANSMIT = LKET_ID(8, 3),
	LKET_SIGNAL_SEND = LKET_ID(11, 1),
	LKET_CPU_FREQUENCY = LKET_ID(15, 1),
};

/* The letters of a 2.6 kernel's task states: running, and then one for each bit. */
#define LKET_TASK_STATES "RSDTtZX"

enum lket_timing {
	LKET_CYCLES = 1,
	LKET_GETTIMEOFDAY,
	LKET_SCHED_CLOCK,
};

struct lket_header {
	char layout; /* 'D', 'E' or 'F'; 0 for records that are made from another format */
	bool big_endian;
	/* As they were written. `endianness` says nothing of the real byte order. */
	uint16_t length;
	uint8_t major, minor, endianness, timing, bits;
	uint32_t timebase_khz;
};

/* From layout E on, a record also has the ids of the process and of its parent. */
static inline bool lket_has_pids(const struct lket_header *header)
{
	return header->layout >= 'E';
}

struct lket_field {
	char *name;
	unsigned width; /* in bytes; 0 for a string */
};

struct lket_kind {
	uint32_t id;
	size_t number;     /* counts the trace's kinds, to index a consumer's state by */
	uint32_t version;  /* from 1; moves on when the kind is described anew */
	char *description; /* or NULL */
	VECTOR(struct lket_field) fields; /* the system's, then the user's */
	size_t system_count;
	bool has_system_format, has_user_format;
};

struct lket_value {
	bool present;
	int64_t number;
	struct text text;
};

struct lket_record {
	const struct lket_kind *kind;
	int64_t ns;         /* from the start of the trace */
	int64_t shown_usec; /* what the original converter made of that */
	int32_t tid, pid, ppid;
	uint32_t cpu;
	struct lket_value values[LKET_VALUES_MAX]; /* one for each of the kind's fields */
	struct text unformatted;                   /* what no format was registered for */

	/* What only another format knows. */
	struct text comm;
	bool pairs_itself;
	int64_t entry_ns; /* if so; 0 for a return without an entry */
};

/* The index of a field, or -1. */
int lket_kind_field(const struct lket_kind *kind, const char *name);
/* The value of a field; absent if there is no such field. Not for every record: it searches. */
struct lket_value lket_record_value(const struct lket_record *record, const char *name);
void lket_kind_add_field(struct lket_kind *kind, const char *name, size_t length, unsigned width);
void lket_kind_destroy(struct lket_kind *kind);

/* "do_gettimeofday" and so on. */
const char *lket_timing_name(uint8_t timing);
