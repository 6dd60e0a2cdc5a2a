/* The names of processes, as the original converter kept them. */
#pragma once

#include "import/lket/record.h"

/* Set `header`, and zero the rest. */
struct app_names {
	const struct lket_header *header;
	struct map by_pid; /* to text that it owns */
};

void app_names_free(struct app_names *names);

/* Comes before any other use of a record. Returns the name that it gives to `*pid`, or NULL. */
const char *app_names_update(struct app_names *names, const struct lket_record *record,
			     int32_t *pid);
/* The name of the record's task. Its data is NULL if that is not known. */
struct text app_names_find(const struct app_names *names, const struct lket_record *record);
