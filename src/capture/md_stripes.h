/* How the md arrays with parity lay their stripes over their members. */
#pragma once

#include "base/map.h"
#include "base/vector.h"

/* In sectors. The chunks at the same place on all members make one stripe. */
struct md_geometry {
	uint64_t chunk;
	uint64_t data_start; /* on the member */
	unsigned data_disks; /* 0 if it is no array with parity */
};

/* A zeroed one is empty. */
struct md_stripes {
	struct map members; /* by array and member, to an index plus one */
	VECTOR(struct md_geometry) geometries;
};

/* Asks sysfs the first time. `member` is a disk or a partition. */
struct md_geometry md_stripes_find(struct md_stripes *stripes, uint32_t array, uint32_t member);
/* Forgets the answers, since an array may be reshaped or made anew. */
void md_stripes_free(struct md_stripes *stripes);
