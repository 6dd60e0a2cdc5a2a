/* Finds out whether this kernel lets this user trace with BPF, and changes nothing. */
#pragma once

#include "capture/capture.h"

/* On failure, one line with the reason and the remedy. */
int probe_bpf(struct error *err);
void probe_examine(capture_check_fn *report, void *context);
