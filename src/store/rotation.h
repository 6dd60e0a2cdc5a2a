/* The finished parts of a rotated recording that are on disk, and which of them must go. */
#pragma once

#include "store/writer.h"

/* Takes over the parts that earlier recordings have left at `path`, unless one still runs. */
struct rotation *rotation_create(const char *path, const struct ktr_limits *limits,
				 struct error *err);
void rotation_destroy(struct rotation *rotation);

/* The name of the part to write now. The caller frees it. */
char *rotation_open_path(const struct rotation *rotation);
/* That part is finished, and the next one is to be written. */
void rotation_advance(struct rotation *rotation, uint64_t bytes, uint64_t events);
/* Removes the oldest parts until the limits allow for an open one of this size. */
int rotation_prune(struct rotation *rotation, uint64_t open_bytes, struct error *err);
/* The disk is full: removes the oldest part if that is allowed, and returns whether it did. */
bool rotation_give_way(struct rotation *rotation, uint64_t open_bytes);
/* The events of this recording that were in the parts that have been removed. */
uint64_t rotation_removed_events(const struct rotation *rotation);
