/* `io latency`: for each device a table of its phases and, in text, what it did and a histogram. */
#pragma once

#include "render/answer_tables.h"

/* Takes the finished answers `disks` and `latency`. Notes in the latter what did not pair up. */
int latency_print(struct output *out, const struct style *style, const struct answer *disks,
		  struct answer *latency, struct error *err);
