/* The types that arguments of system calls have. The BPF programs include this too. */
#pragma once

#define CALL_ARGUMENTS 6
#define CALL_RESULT CALL_ARGUMENTS /* the index of the result, after those of the arguments */

/* How much of what a pointer leads to is read. */
#define ARGV_BYTES_MAX 4000
#define POLLFDS_MAX 16
#define ARG_BYTES_MAX 128

enum arg_type {
	ARG_NONE,
	ARG_INT,
	ARG_UINT,
	ARG_LONG,
	ARG_SIZE,
	ARG_HEX,
	ARG_POINTER,
	ARG_MODE,
	ARG_ID, /* a user or a group */
	ARG_SIGNAL,

	/* What stands behind these is known only with --decode. */
	ARG_FD,
	ARG_FD_IN,  /* the result counts bytes that were read from it */
	ARG_FD_OUT, /* or written to it */
	ARG_FD_CONNECTING,
	ARG_DIRFD,
	ARG_NAME, /* of a file: relative to an ARG_DIRFD just before it, or to the current directory
		   */
	ARG_TEXT,
	ARG_ARGV,
	ARG_PEER, /* a socket address, whose length is the next argument */
	ARG_LOCAL,
	ARG_PEER_OUT, /* one that the kernel fills in; the next argument points to its length */
	ARG_LOCAL_OUT,
	ARG_MESSAGE, /* a struct msghdr */
	ARG_MESSAGE_OUT,
	ARG_MESSAGES, /* an array of struct mmsghdr, whose used length is the result */
	ARG_TIMESPEC,
	ARG_TIMEVAL,
	ARG_FUTEX_TIMEOUT, /* a struct timespec, if the operation waits */
	ARG_POLLFDS,
	ARG_OPEN_HOW,
	ARG_CLONE_ARGS,
	ARG_FD_PAIR_OUT,
	ARG_STATUS_OUT,

	/* These depend on another argument. */
	ARG_CREATION_MODE,
	ARG_FCNTL_VALUE,
	ARG_FUTEX_MORE,
	ARG_REMAP_TARGET,
	ARG_SOCKET_OPTION,
	ARG_PROTOCOL,

	/* These have names: see constants.c. */
	ARG_ACCESS,
	ARG_ACCESS_FLAGS,
	ARG_ADVICE,
	ARG_ARCH_PRCTL,
	ARG_AT_FLAGS,
	ARG_BPF,
	ARG_CLOCK,
	ARG_CLONE_FLAGS,
	ARG_CLOSE_RANGE,
	ARG_EPOLL_FLAGS,
	ARG_EPOLL_OP,
	ARG_EVENTFD_FLAGS,
	ARG_FADVICE,
	ARG_FALLOCATE,
	ARG_FAMILY,
	ARG_FCNTL,
	ARG_FD_FLAGS,
	ARG_FILE_FLAGS, /* O_CLOEXEC and the like, without a mode of access */
	ARG_FLOCK,
	ARG_FUTEX,
	ARG_FUTEX_BITSET,
	ARG_ID_TYPE,
	ARG_INOTIFY_FLAGS,
	ARG_INOTIFY_MASK,
	ARG_IOCTL,
	ARG_IPC_COMMAND,
	ARG_IPC_FLAGS,
	ARG_IP_OPTION,
	ARG_IP_PROTOCOL,
	ARG_IPV6_OPTION,
	ARG_ITIMER,
	ARG_LEVEL,
	ARG_MAP_FLAGS,
	ARG_MEMFD_FLAGS,
	ARG_MLOCK_FLAGS,
	ARG_MOUNT_FLAGS,
	ARG_MSG_FLAGS,
	ARG_MSYNC_FLAGS,
	ARG_NAMESPACES,
	ARG_NODE_MODE,
	ARG_OPEN_FLAGS,
	ARG_POLICY,
	ARG_POLL_EVENTS,
	ARG_PRCTL,
	ARG_PRIORITY,
	ARG_PROT,
	ARG_RANDOM_FLAGS,
	ARG_REMAP_FLAGS,
	ARG_RENAME_FLAGS,
	ARG_RESOLVE_FLAGS,
	ARG_RESOURCE,
	ARG_RUSAGE,
	ARG_RW_FLAGS,
	ARG_SEALS,
	ARG_SECCOMP,
	ARG_SHUTDOWN,
	ARG_SIGMASK_HOW,
	ARG_SIGNALFD_FLAGS,
	ARG_SO_OPTION,
	ARG_SOCKET_FLAGS,
	ARG_SOCKET_TYPE,
	ARG_SPLICE_FLAGS,
	ARG_STATX_FLAGS,
	ARG_STATX_MASK,
	ARG_SYNC_RANGE,
	ARG_TCP_OPTION,
	ARG_TIMER_FLAGS,
	ARG_TIMERFD_FLAGS,
	ARG_UMOUNT_FLAGS,
	ARG_UNLINK_FLAGS,
	ARG_URING_FLAGS,
	ARG_WAIT_FLAGS,
	ARG_WHENCE,
	ARG_XATTR_FLAGS,
	ARG_TYPES,
};

/* How much of a struct of this type is shown, at most; 0 if the type is no struct. */
static inline unsigned arg_bytes(unsigned type)
{
	if (type >= ARG_TIMESPEC && type <= ARG_FUTEX_TIMEOUT)
		return 16;
	if (type == ARG_OPEN_HOW)
		return 24;
	if (type == ARG_CLONE_ARGS)
		return 40; /* up to exit_signal */
	if (type == ARG_FD_PAIR_OUT)
		return 8;
	if (type == ARG_STATUS_OUT)
		return 4;
	return type >= ARG_PEER && type <= ARG_POLLFDS ? ARG_BYTES_MAX : 0;
}
