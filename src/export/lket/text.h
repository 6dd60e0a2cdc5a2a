/* The text of lket.out. For an LKET trace it is the original converter's, byte for byte. */
#pragma once

#include "export/lket/app_names.h"

struct lket_text_style {
	/* The line of November 2006 and later, for which the three choices are made. */
	bool later;
	bool event_name, ids, app_name;
};

void lket_text_header(struct buffer *out, const struct lket_header *header);
/* A line begins with its newline. */
void lket_text_line(struct buffer *out, const struct lket_text_style *style,
		    const struct app_names *names, const struct lket_record *record);
