/* Reads the .ktr files of one recording as a source. */
#pragma once

#include "base/input.h"
#include "event/source.h"

bool ktr_recognises(struct input *in);
/* Borrows the inputs. With `verify`, no chunk is skipped unread. */
struct source *ktr_open(struct trace *trace, struct input *const *inputs, size_t count, bool verify,
			struct error *err);
