/* The records of block I/O, and of the pages behind it. */
#pragma once

#include "capture/bpf/record.h"
#include "event/disk_op.h"

/* On arm64 the size of a page is the kernel's choice. */
#if defined(__TARGET_ARCH_arm64)
#define PAGE_BITS settings.page_bits
#elif defined(__aarch64__)
#include <unistd.h>
#define PAGE_BITS __builtin_ctz((unsigned)getpagesize())
#else
#define PAGE_BITS 12
#endif
#define PAGE_BYTES (1U << PAGE_BITS)
#define SECTOR_BITS 9

/* These go on from those of enum disk_letter_flag. */
enum disk_flag {
	DISK_IDLE = 1 << 5,
	DISK_SWAP = 1 << 6,
	DISK_PAGELESS = 1 << 7,    /* writes zeroes, discards or manages a zone */
	DISK_NO_REQUESTS = 1 << 8, /* the device takes bios as they come, as dm and md do */
	DISK_HELD = 1 << 9,        /* a file system or a layer above has the device for itself */
	DISK_WHOLE = 1 << 10,      /* a completion of all that was left of the request */
	DISK_WATCHED = 1 << 11,    /* someone waits for the request, such as a flush sequence */
	DISK_TIMER = 1 << 12,      /* an unplug that the task did not ask for */
	DISK_THROTTLED = 1 << 13,  /* io.max has held the bio, and a worker queues it now */
	DISK_HIDDEN = 1 << 14,     /* the disk is one path of a multipath disk */
	DISK_CHARGED =
		1 << 15, /* the kernel counts the bio in the io.stat of the scope's cgroups */
};

/* RECORD_QUEUE to RECORD_UNPLUG; `detail` is the bytes, or an unplug's count of requests. */
struct disk_record {
	struct record header;
	__u64 object; /* the address of the bio or the request */
	__u64 sector;
	union {
		__u64 first_bio;   /* of a request */
		__u64 parent_bio;  /* of a split */
		__u64 from_sector; /* of a remap */
	};
	union {
		__u64 last_bio;     /* of a request */
		__u64 split_sector; /* of a split */
		__u64 from_device;  /* of a remap */
	};
	__u32 disk;
	__u32 device; /* a bio's partition, or else its disk */
	__u16 flags;
	__u8 op;
	__u8 status; /* the kernel's blk_status_t */
	__u32 unused;
};

enum run_source {
	RUN_UNKNOWN,  /* pages of the kernel's own, or none at all */
	RUN_FILE,     /* a regular file's cache */
	RUN_DEVICE,   /* the block device's own cache */
	RUN_METADATA, /* the cache of anything else, such as a directory */
	RUN_DIRECT,   /* direct I/O to a file */
	RUN_USER,     /* other memory of a process; the file is the device */
	RUN_JOURNAL,
	RUN_SWAP,
	RUN_PACKED, /* a file's pages, compressed */
	RUN_LAYER,  /* md's superblock or bitmap */
};

#define NO_OFFSET (~0ULL)

/* A stretch of a bio that comes from one place. */
struct run {
	__u64 file_id;
	__u64 inode;
	__u64 offset;
	__u64 name_key; /* the inode's bare name, or 0 */
	__u32 bytes;
	__u32 unpacked_bytes; /* for RUN_PACKED */
	__u32 source;
	__u32 deleted;
};

/* RECORD_RUN: one of a bio's runs before its last. */
struct run_record {
	struct record header;
	__u64 bio;
	struct run run;
};

/* The thread that asked for a bio which a kernel thread queues. */
struct origin {
	__u64 address; /* of its task_struct */
	__u64 time_ns; /* or 0 */
	__u32 tid;     /* or 0 */
	__u32 in_scope;
};

/* RECORD_QUEUE */
struct queue_record {
	struct disk_record disk;
	struct run last_run;
	struct origin origin;
};

enum path_source {
	PATH_OF_DESCRIPTOR, /* a task has used the file by this path */
	PATH_OF_COPY,       /* it is the original or the copy of this file of an overlay */
	PATH_OF_INODE,      /* the task could reach it by this path, and perhaps by others */
};

/* RECORD_FILE_PATH; `detail` is a path_source. */
struct file_path_record {
	struct record header;
	__u64 file_id;
	__u64 inode;
	__u64 path_key;
};

/*
 * RECORD_DIRTY: a clean folio of `detail` pages turns dirty. RECORD_DEVICE_DIRTY: the same in a
 * device's own cache. RECORD_TRUNCATE: the pages from `first_page` on are gone.
 */
struct pages_record {
	struct record header;
	__u64 file_id;
	__u64 first_page;
};
