/*
 * Takes the gzip or zstd wrapper off a stream. libarchive does all other unpacking, but it does not
 * check gzip's checksum, and of a stream that is cut short it drops the last intact block.
 */
#pragma once

#include "base/input.h"

/* Peeks. NULL if the input is not compressed so; otherwise the reader takes the input over. */
struct input_reader *inflater_open(struct input *packed);
