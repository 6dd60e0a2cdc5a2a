/* What the `io` commands say about an input that cannot give them a whole answer. */
#pragma once

#include "cli/reading.h"

/* For an answer without rows. */
void io_note_nothing(const struct reading *reading);
/* "254,0 (vda)", or the number alone. The caller frees it. */
char *io_device_label(const struct trace *trace, uint64_t device);
