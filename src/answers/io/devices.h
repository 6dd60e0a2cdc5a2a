/* What the questions about block devices share. */
#pragma once

#include "answers/answer.h"

/* A device has histograms, so a forged trace must not make up any number of them. */
#define DEVICES_MAX 8192

/* Whether a device is among the first DEVICES_MAX that were put to `seen`. */
bool device_admit(struct map *seen, uint64_t device);
/* Says why there is no disk I/O to show. */
const char *no_disk_io_reason(const struct trace *trace);
void note_no_disk_io(struct answer *answer);
