/*
 * Walks one page of a ring buffer. A page is a time stamp, a long with the length and two flags,
 * and records. Each record begins with a word that holds 5 bits of kind or length and 27 bits of
 * time since the record before; which end the 5 bits are at depends on the byte order.
 */
#pragma once

#include "ftrace/handler.h"

struct ftrace_page {
	struct cursor left;
	uint64_t stamp;   /* of the record given last */
	bool gap;         /* the kernel dropped records before this page */
	uint64_t missing; /* how many, or 0 if the page had no room to say */
	bool damaged;     /* it ends before its header says, or a record runs past its end */
};

/* The bits of a page's second word that count its bytes of records. */
#define FTRACE_PAGE_LENGTH (BIT(27) - 1)

void ftrace_page_open(struct ftrace_page *page, struct cursor bytes, const struct ftrace_abi *abi);
/* Sets the record's `data` and `size`, which is at least 8. Returns false at the end. */
bool ftrace_page_next(struct ftrace_page *page, struct ftrace_record *record);
