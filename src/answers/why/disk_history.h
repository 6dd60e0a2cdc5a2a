/*
 * Whose I/O each device had when. A device serves requests in an order of its own, so to have been
 * there at the same time makes an I/O a likely cause of a wait, and never a proven one.
 */
#pragma once

#include "event/batch.h"
#include "select/window.h"

struct disk_history *disk_history_create(struct trace *trace);
void disk_history_destroy(struct disk_history *disks);

void disk_history_want(struct trace *trace);
/* Takes the results of a batch that end in the window or later. */
void disk_history_add(struct disk_history *disks, const struct batch *batch, struct window window);
/* Before any query. More may be added afterwards. */
void disk_history_finish(struct disk_history *disks);
/* Marks what it holds for trace_sweep. */
void disk_history_keep(const struct disk_history *disks);
/* How many I/Os it holds. */
size_t disk_history_count(const struct disk_history *disks);

struct disk_query {
	struct window window;
	uint32_t device;     /* 0 if it is not known */
	task_info_id waiter; /* the I/O of its process is the wait's own */
	int32_t tid;         /* and so is what this thread submitted */
	bool any_device;     /* without a device or I/O of its own, look at all */
};

struct disk_finding {
	uint32_t device;     /* or 0 */
	uint32_t slow_layer; /* a device above others that kept its I/O for most of the window; or 0
			      */
	int64_t own_ns;      /* of the window, with I/O of its own under way */
	int64_t busy_ns;     /* with anybody's on the device */
	int64_t held_ns;     /* with the awaited I/O held back by io.max */
	bool held_is_guess;
	task_info_id limited; /* whose I/O that was */
	string_id own_path, own_op;
	bool swaps;

	/* TASK_INFO_NONE unless the others' I/O outweighs its own. */
	task_info_id culprit;
	string_id culprit_path, culprit_op;
	uint64_t culprit_bytes; /* the part of them that falls in the window */
};

/* Adds the number of I/Os that it looked at to `steps`. */
struct disk_finding disk_history_find(struct disk_history *disks, const struct disk_query *query,
				      uint64_t *steps);
