/* Takes the gzip or zstd wrapper off a stream. */
#pragma once

#include "base/cursor.h"
#include "base/error.h"

#define INFLATER_MAGIC_SIZE 4

/* `head` is all that has been read from `fd` so far. Returns NULL if it is not compressed. */
struct inflater *inflater_open(int fd, struct cursor head);
/* Returns 0 at the end, having set `failure` if that came too early. */
size_t inflater_read(struct inflater *inflater, char *to, size_t size, struct error *failure);
void inflater_close(struct inflater *inflater);
