/* Names the files that people mistake for traces which ktrail can read. */
#pragma once

#include "base/input.h"

/* What the file is, with what to do about it; or NULL if that cannot be told. */
const char *unknown_format_kind(struct input *in);
/* Says why a file that no importer recognises cannot be read. Returns -1. */
int unknown_format_refuse(struct input *in, struct error *err);
