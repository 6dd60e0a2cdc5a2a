/* The bytes of an LKET file: its header, which layout it has, and the head of each record. */
#pragma once

#include "base/input.h"
#include "import/lket/record.h"

#define LKET_HEAD_MAX 36 /* with the frame of layout F */

struct lket_head {
	int64_t stamp;
	uint32_t id, cpu;
	int32_t tid, pid, ppid;
	size_t size, system_size, user_size; /* of the head itself and of the two payloads */
};

/* Whether the file begins with the header. Of a trace's files, only one does. */
bool lket_has_header(struct input *in);
/* Consumes the header. Refuses the layouts before D by name. */
int lket_read_header(struct input *in, struct lket_header *header, struct error *err);

/* Returns 1, or 0 if there are too few bytes, or -1 if they cannot be a record's head. */
int lket_parse_head(const struct lket_header *header, struct cursor bytes, struct lket_head *head);
