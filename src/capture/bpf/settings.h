/* What the recorder tells the BPF programs, and the few words that all CPUs share. */
#pragma once

#include "capture/bpf/argument_record.h"
#include "capture/bpf/btrfs_layout.h"
#include "capture/bpf/record.h"
#include "event/builtin_ids.h"

/* Each of the two structs below is a map of its own, by this name. */
#define PROGRAMS_LICENSE "Dual MIT/GPL"
#define SETTINGS_SECTION ".rodata.ktrail"
#define SHARED_SECTION ".data.ktrail"

#define FOLLOWS_IO (BLOCK_EVENTS | NEEDS_OWNERS)

/* The loader finds the programs' rows here. It never becomes a map. */
#define PROGRAMS_SECTION ".rodata.programs"

/* Whatever ends something is hooked before what begins it, so that nothing is left open. */
enum attach_order {
	ATTACH_FIRST,
	ATTACH_MIDDLE,
	ATTACH_LAST,
};

/* What PROGRAM() says about a program. programs/program.h explains the members on spares. */
struct program_row {
	char name[32];
	__u64 events;         /* it is loaded if one of these is wanted */
	__u8 order;           /* an enum attach_order */
	__u8 optional;        /* a kernel without the tracepoint does not need the program */
	__u8 never_preempted; /* the tracepoint fires only with interrupts off */
	__u8 interrupts_itself;
	__u8 has_classic;
	__u8 silent; /* it sends nothing, so to be skipped loses no event */
};

#define SPARES_MAX 3

/* How many copies stand behind a program, given the `spares` of the settings. */
static inline __u32 program_spares(const struct program_row *row, __u32 spares)
{
	if (spares && !row->never_preempted)
		return spares;
	return row->interrupts_itself;
}

#define CALL_ABIS 2 /* the native one, then the 32-bit one */
#define CALL_NUMBERS 512
#define CALL_ARGS_MAX 6

/* A system call's shape: its count of arguments, and what it does to a file. */
enum call_shape {
	CALL_ARGS_MASK = 7,
	CALL_READS = 1 << 3,
	CALL_WRITES = 1 << 4,
	CALL_SYNCS = 1 << 5,
	CALL_OPENS = 1 << 6,
	CALL_VECTOR = 1 << 7,          /* takes an array of struct iovec */
	CALL_POSITIONED = 1 << 8,      /* takes an offset */
	CALL_RW_FLAGS = 1 << 9,        /* takes RWF_ flags, and -1 for "the current offset" */
	CALL_AT = 1 << 10,             /* takes a directory before the name */
	CALL_NAMELESS = 1 << 11,       /* takes no name, or no descriptor */
	CALL_FLAGS_INDIRECT = 1 << 12, /* takes a struct open_how */
	CALL_CREATES = 1 << 13,        /* takes no flags, but acts as if it did */
	CALL_EXECS = 1 << 14,
	CALL_TRANSFERS = 1 << 15, /* moves bytes from one descriptor to another */

	CALL_USES_FILE = CALL_READS | CALL_WRITES | CALL_SYNCS,
	CALL_FILE_ROLES = CALL_USES_FILE | CALL_OPENS,
};

/* Whose pages are followed, to learn the task and the file behind each disk I/O. */
enum owner_scope {
	OWNERS_OF_NONE,
	OWNERS_OF_SCOPE,
	OWNERS_OF_ALL,
};

/* Constant once the programs are loaded, so the verifier removes the code that is not needed. */
struct settings {
	__u32 ring_count;
	__u32 ring_bytes; /* a power of two */
	__u32 secret;
	__u32 file_events;        /* the CALL_FILE_ROLES whose file.* events are wanted */
	__u32 device_file_events; /* those of them that are wanted of tasks outside the scope */
	__u64 events;             /* those that are wanted */
	__u64 event_stacks;       /* those that carry a backtrace */
	__u64 stacks; /* and a bit for each record_kind that does, but for RECORD_EVENT */
	__u64 event_user_stacks, user_stacks; /* the same two for user stacks */
	__u32 user_stack_roles; /* the CALL_FILE_ROLES whose returns have one; 0 for any call */
	__u32 mmap_call, mprotect_call;
	__u8 whole_system;
	__u8 descendants;    /* of the targets are in scope, and not only their threads */
	__u8 chosen_cgroups; /* the scope is the tasks under those in the map of that name */
	__u8 chosen_disks;   /* only those in the map `disks` are followed */
	__u8 owners;         /* an enum owner_scope */
	__u8 spares;         /* for each program that this kernel can preempt */
	__u8 classic;        /* the programs that have a classic form are loaded in that */
	__u8 page_bits;
	__u8 counts_calls, only_failed;
	__u64 slower_than_ns; /* or 0 */
	__u8 decode;
	__u8 neighbours; /* the scheduling of all tasks is followed */
	struct btrfs_layout btrfs;
	__u16 calls[CALL_ABIS][CALL_NUMBERS];
	__u8 handling[CALL_ABIS][CALL_NUMBERS]; /* enum call_handling */
	struct call_reading readings[CALL_ABIS][CALL_NUMBERS];
	__u8 sleep_objects[CALL_ABIS][CALL_NUMBERS]; /* enum sleep_object */
};

/* Read for each event, and written only at the start and when something is dropped. */
struct shared {
	struct losses losses;
	__u64 losses_told; /* the highest count in any RECORD_LOST */
	__u64 rescues;     /* events for which a spare copy of a program stepped in */
	__u32 recorder_pid;
	__u32 recorder_level; /* the depth of its pid namespace */
	__u32 mappings_dropped;
	__u32 scope_found;   /* the task iterator has been through once */
	__u32 names_doubted; /* the recorder asks it to have every thread introduced again */
	__u32 everyone;      /* the whole system is in scope from now on */
	__u32 scope_writes;  /* it has written to a file, so other writers may matter */
	__u32 zero;          /* for the start of a count that the verifier must not follow */
} __attribute__((aligned(CACHE_LINE)));

/* What the task iterator does with a process that it finds in the map `targets`. */
enum target_mode {
	TARGET_NOW = 1,
	TARGET_AT_EXEC,
};
