/* Carries an I/O's owners down a stack of devices, to the bios that a layer makes of it. */
#pragma once

#include "capture/bpf/io_ids.h"
#include "capture/md_stripes.h"

/* Begins the I/O of a bio that a layer has remapped, with the extents of the I/O above. */
struct io *layers_add_lower(struct io_ids *io_ids, struct md_stripes *stripes,
			    const struct disk_record *remap, int64_t time);
