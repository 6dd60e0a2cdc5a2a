/* The calls of a trace, held in memory so that ktracedump can group and sort them. */
#pragma once

#include "event/source.h"

struct call_record {
	int64_t time;
	int64_t elapsed_ns; /* since the record before it on its CPU */
	uint64_t present;   /* func.entry's fields that it has */
	size_t values_at;   /* where theirs begin, one after the other */
	uint64_t sequence;  /* among all records, in time order */
	uint32_t on_cpu;    /* among those of its CPU */
	task_info_id task_info;
	uint16_t cpu;
};

struct call_records {
	struct trace *trace;
	VECTOR(struct call_record) all; /* in time order, until they are sorted */
	VECTOR(uint64_t) values;
	struct buffer texts;
};

int call_records_read(struct call_records *records, struct source *source, struct error *err);
void call_records_free(struct call_records *records);

/* Returns false if the record lacks the field. */
static inline bool call_value(const struct call_records *records, const struct call_record *record,
			      unsigned field, uint64_t *value)
{
	if (!(record->present & BIT(field)))
		return false;
	*value = records->values
			 .items[record->values_at +
				(size_t)__builtin_popcountll(record->present & (BIT(field) - 1))];
	return true;
}

/* As in "file=0x... count=4242"; empty if it has none. */
const char *call_arguments(const struct call_records *records, const struct call_record *record);
