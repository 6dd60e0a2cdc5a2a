/* Reads the .ktr files of one recording as a source. */
#pragma once

#include "base/input.h"
#include "event/source.h"

bool ktr_recognises(struct input *in);
/* Looks further in, for a file whose beginning is damaged. */
bool ktr_recognises_damaged(struct input *in);
/* Borrows the inputs. */
struct source *ktr_open(struct trace *trace, struct input *const *inputs, size_t count,
			struct error *err);
