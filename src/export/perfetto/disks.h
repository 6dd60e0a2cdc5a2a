/* Each block device's tracks: its I/Os and requests, its queue depth and its throughput. */
#pragma once

#include "export/perfetto/packets.h"

struct disk_tracks *disk_tracks_create(struct packets *packets);
void disk_tracks_destroy(struct disk_tracks *disks);

/* A selected block.queue. `arrow` will end at its slice, unless it is 0. */
void disk_tracks_queue(struct disk_tracks *disks, const struct batch *batch, uint32_t event,
		       uint64_t arrow);
/* Takes every row of `ios`, and draws it if it is selected. */
void disk_tracks_end(struct disk_tracks *disks, const struct batch *batch, uint32_t result,
		     bool selected);
/* A selected row of `requests`. */
void disk_tracks_request(struct disk_tracks *disks, const struct batch *batch, uint32_t result);
void disk_tracks_finish(struct disk_tracks *disks);
