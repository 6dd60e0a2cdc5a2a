/* The recorder's side of block I/O: its state, and which I/O belongs to the scope. */
#pragma once

#include "capture/bpf/io_ids.h"
#include "capture/devices.h"
#include "capture/disk_tally.h"
#include "capture/engine.h"
#include "capture/md_stripes.h"

/* A run that waits for its bio's RECORD_QUEUE. */
struct early_run {
	uint64_t bio;
	struct run run;
	string_id name;
};

struct disks {
	struct trace *trace;
	struct threads *threads;
	bool for_processes;
	struct device_list chosen;       /* empty if every device is */
	struct device_list chosen_disks; /* the whole disk of each */
	struct owners owners;
	struct deferred deferred;
	struct io_ids io_ids;
	struct disk_tally tally;
	bool tallies; /* the trace is to have all I/O of its disks, or of its cgroups */
	struct md_stripes stripes;
	int64_t stripes_read;
	VECTOR(struct early_run) early_runs;
	VECTOR(uint32_t) callers; /* tids of the scope that may be in a call that waits for I/O */
	struct map file_devices;  /* whether a file system's device is shown, plus one */
	struct map named;         /* the devices whose names are in the trace */
	uint32_t last_named;
	uint32_t losses;
	bool warned_of_overflow;

	/* Filled as they are needed. */
	struct disk_spellings spellings;
	string_id kind_names[EXTENT_KINDS], reason_names[UNKNOWN_REASONS];
};

struct disks *disks_create(const struct capture_plan *plan, struct threads *threads,
			   size_t table_bytes);
void disks_destroy(struct disks *disks);
void disks_keep(struct disks *disks);

/* The whole disks that the programs must follow: the chosen ones, and the layers above them. */
void disks_to_follow(const struct disks *disks, struct device_list *list);

/* `losses` is the kernel's count of dropped records about pages and I/O. */
void disks_note_losses(struct disks *disks, uint32_t losses);
/* Call now and then, between records. */
void disks_tidy(struct disks *disks, int64_t time);

/* Reads the kernel's counters. */
void disks_note_moment(struct disks *disks, enum tally_moment moment);
/* After the last record: stores how the trace compares with them, and warns if it differs. */
void disks_check_totals(struct disks *disks);

/* The thread begins, or has ended, a call on a file that is on a disk. */
void disks_call_begins(struct disks *disks, struct thread *thread);
void disks_call_ends(struct disks *disks, const struct thread *thread, int64_t ret, int64_t time);

/* The verdict on an I/O whose extents are known. Sets its `of_scope`. */
enum verdict disks_judge_io(struct disks *disks, struct io *io, const struct submission *bio);
/* The verdict on an event that is tied to no I/O that the recorder knows. */
enum verdict disks_judge_unmatched(const struct disks *disks, const struct disk_record *record);
/* Whether a file event belongs in the trace although its task is outside the scope. */
bool disks_show_file(struct disks *disks, const struct file_use *file);
bool disks_show_part_of(const struct disks *disks, uint32_t disk);
