/* What tracefs allows this user on this kernel. */
#pragma once

#include "capture/capture.h"

/* As in struct engine_ops. */
int tracefs_available(struct error *err);
void tracefs_examine(capture_check_fn *report, void *context);
