/*
 * What stands behind a call's arguments, on its way from the programs to the recorder.
 *
 * Each argument has a record of its own. Those of one phase come just before the entry, the return
 * or the exec that they belong to, and the recorder gathers them by thread until that arrives.
 */
#pragma once

#include "capture/bpf/record.h"
#include "event/calls/arg_types.h"

#define SOCKADDR_BYTES 112 /* a struct sockaddr_un, rounded up */
#define INET_SOCKADDR_BYTES 32
#define PSEUDO_NAME_BYTES 64

/* What the programs do for a call. A type is ARG_NONE where there is nothing to read. */
struct call_reading {
	__u8 types[CALL_ARGUMENTS + 1];
	__u8 traits;
};

enum reading_trait {
	READ_AT_ENTRY = 1,
	READ_AT_RETURN = 2,
	READ_CLOSES = 4,        /* its descriptor is gone at the return */
	READ_EXECS = 8,         /* and so is its memory, if it succeeds */
	READ_SOCKET_AGAIN = 16, /* at the return, when it has its ends */
};

enum argument_phase {
	PHASE_ENTRY,
	PHASE_RETURN,
	PHASE_EXEC,
	/* These two stand alone: `amount` bytes went through a file or a socket. */
	PHASE_READ,
	PHASE_WRITTEN,
};

enum argument_form {
	FORM_NOTHING,
	FORM_FILE,     /* `key` is its path */
	FORM_PATHLESS, /* a pipe or the like: `key` is its file system's magic, `bytes` its name */
	FORM_SOCKET,   /* `bytes` are a struct socket_facts */
	FORM_STRING,   /* `key` is the current directory, if the name needs it */
	FORM_STRINGS,  /* each ended by a NUL */
	FORM_BYTES,    /* a struct */
	FORM_MESSAGE,  /* one of an mmsg call: its `amount`, and its address if it has one */
	FORM_UNREADABLE, /* `value` leads to no page that is in memory */
};

enum argument_flag {
	ARGUMENT_FIRST = 1, /* of its phase */
	ARGUMENT_CUT = 2,
	ARGUMENT_DELETED = 4,
	ARGUMENT_AFTER_SUCCESS = 8, /* it was read when the call had done its work */
};

struct argument {
	__u64 value; /* the descriptor or the pointer */
	__u64 key;
	__u64 inode;
	__u64 amount;
	__u32 size; /* of `bytes` */
	__u8 phase, index, form, flags;
};

/* RECORD_ARGUMENT; `detail` is the call's number. */
struct argument_record {
	struct record header;
	struct argument argument;
	char bytes[];
};

/* The two addresses follow, and share the rest of the record equally. */
struct socket_facts {
	__u16 family, protocol;
	__u16 local_size, peer_size;
};
