/*
 * The flattened form, in which makedumpfile -F and QEMU write a dump to a pipe: pieces of the real
 * file, each with the offset that it belongs at. libkdumpfile 0.5 does not read it.
 */
#pragma once

#include "base/input.h"

#define FLATTENED_MAGIC "makedumpfile\0\0\0"

/* Puts the pieces together in a temporary file, and returns its descriptor. */
int flattened_rebuild(struct input *in, bool *cut, struct error *err);
