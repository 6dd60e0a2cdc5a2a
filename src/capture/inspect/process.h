/*
 * A running process, looked at through /proc. Nothing in this folder stops it, signals it or writes
 * to it. Ids are those of this process's pid namespace.
 */
#pragma once

#include <sys/types.h>

#include "arch/arch.h"
#include "event/calls/decoded.h"

/* Set `trace`, and zero the rest. */
struct inspector {
	struct trace *trace;
	struct buffer text;
	/* The sockets of each network namespace that was needed: see sockets.c. */
	VECTOR(struct socket_ends) sockets;
	struct map socket_places, namespaces_read;
};

void inspector_free(struct inspector *inspector);

/* Reads /proc/TID/NAME into `text`, and returns it; or NULL, with errno set. */
PRINTF_LIKE(3, 4)
const char *inspect_file(struct inspector *inspector, pid_t tid, const char *format, ...);
/* Copies from a thread's memory, and returns how many bytes it could. */
size_t inspect_memory(pid_t tid, uint64_t address, void *to, size_t size);

struct pids {
	VECTOR(pid_t) all;
};

/* Each appends, in ascending order, and nothing for a process that is gone. */
void inspect_threads(pid_t pid, struct pids *tids);
void inspect_descriptors(pid_t tid, struct pids *descriptors);
void inspect_processes(struct pids *pids);
void inspect_children(struct inspector *inspector, pid_t pid, struct pids *children);

static inline void pids_free(struct pids *pids)
{
	VECTOR_FREE(pids->all);
}

struct thread_status {
	pid_t pid, tid;
	pid_t inner_tid; /* as the thread itself knows it */
	string_id comm;
	char state; /* the kernel's letter */
	uint32_t threads;
	uint64_t switches; /* as long as this stays, a sleeping thread has not run */
};

/* Returns false if the thread is gone. */
bool inspect_status(struct inspector *inspector, pid_t tid, struct thread_status *status);
/* Whether the thread has been off the CPU all the time since `status` was read. */
bool inspect_still_asleep(struct inspector *inspector, const struct thread_status *status);

/* The call that a sleeping thread is in. */
struct thread_call {
	string_id name; /* STRING_EMPTY if it sleeps outside any, as in a page fault */
	enum syscall_abi abi;
	struct call_arguments arguments;
	uint64_t stack_pointer, instruction_pointer;
};

/* Returns false if the thread runs or is gone, or with errno EACCES or EPERM if that is secret. */
bool inspect_call(struct inspector *inspector, pid_t tid, struct thread_call *call);
/* Finds what stands behind its arguments, as --decode does. */
void inspect_arguments(struct inspector *inspector, pid_t tid, const struct thread_call *call,
		       struct decoded_call *decoded);
/* The same for one descriptor, as argument `index`. */
void inspect_descriptor(struct inspector *inspector, pid_t tid, int32_t fd, unsigned index,
			struct decoded_call *decoded);
/* The addresses of a thread's socket, as far as they can be found. */
struct socket_ends inspect_socket(struct inspector *inspector, pid_t tid, uint64_t inode);
