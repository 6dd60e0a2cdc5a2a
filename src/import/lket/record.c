/* Looks into kinds and records. */
#include "import/lket/record.h"

int lket_kind_field(const struct lket_kind *kind, const char *name)
{
	for (size_t i = 0; i < kind->fields.count; i++)
		if (!strcmp(kind->fields.items[i].name, name))
			return (int)i;
	return -1;
}

struct lket_value lket_record_value(const struct lket_record *record, const char *name)
{
	int field = lket_kind_field(record->kind, name);

	return field < 0 ? (struct lket_value){ 0 } : record->values[field];
}

void lket_kind_add_field(struct lket_kind *kind, const char *name, size_t length, unsigned width)
{
	*VECTOR_ADD(kind->fields) = (struct lket_field){ memory_copy_text(name, length), width };
}

void lket_kind_destroy(struct lket_kind *kind)
{
	for (size_t i = 0; i < kind->fields.count; i++)
		free(kind->fields.items[i].name);
	VECTOR_FREE(kind->fields);
	free(kind->description);
	free(kind);
}

const char *lket_timing_name(uint8_t timing)
{
	return timing == LKET_CYCLES        ? "get_cycles"
	       : timing == LKET_SCHED_CLOCK ? "sched_clock"
					    : "do_gettimeofday";
}
