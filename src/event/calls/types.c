/* Looks calls up in types.def, and settles the arguments whose meaning depends on another. */
#include "event/calls/types.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <netinet/in.h>
#include <string.h>
#include <sys/mman.h>

#define CALL(name, ...) PADDED(#name, __VA_ARGS__, NONE, NONE, NONE, NONE, NONE, NONE, NONE)
#define PADDED(name, result, a, b, c, d, e, f, ...)                                                \
	{ name, { ARG_##a, ARG_##b, ARG_##c, ARG_##d, ARG_##e, ARG_##f, ARG_##result } },

static const struct call_type calls[] = {
#include "event/calls/types.def"
};

const struct call_type *call_type_find(const char *name)
{
	static const struct call_type unknown = {
		NULL, { ARG_HEX, ARG_HEX, ARG_HEX, ARG_HEX, ARG_HEX, ARG_HEX, ARG_LONG }
	};

	for (size_t i = 0; i < ARRAY_COUNT(calls); i++)
		if (!strcmp(calls[i].name, name))
			return &calls[i];
	return &unknown;
}

unsigned call_type_count(const struct call_type *call)
{
	unsigned count = 0;

	while (count < CALL_ARGUMENTS && call->types[count] != ARG_NONE)
		count++;
	return count;
}

int call_descriptor_index(const struct call_type *call)
{
	for (int i = 0; i < CALL_ARGUMENTS; i++)
		if (arg_is_descriptor(call->types[i]))
			return i;
	return -1;
}

static enum arg_type fcntl_value(uint32_t command)
{
	switch (command) {
	case F_GETFD:
	case F_GETFL:
	case F_GETOWN:
	case F_GETSIG:
	case F_GETLEASE:
	case F_GETPIPE_SZ:
	case F_GET_SEALS:
		return ARG_NONE;
	case F_SETFD:
		return ARG_FD_FLAGS;
	case F_SETFL:
		return ARG_OPEN_FLAGS;
	case F_ADD_SEALS:
		return ARG_SEALS;
	case F_SETSIG:
		return ARG_SIGNAL;
	case F_DUPFD:
	case F_DUPFD_CLOEXEC:
	case F_SETOWN:
	case F_SETLEASE:
	case F_SETPIPE_SZ:
		return ARG_INT;
	default:
		return ARG_POINTER;
	}
}

/* The last three arguments of futex. */
static enum arg_type futex_value(uint32_t operation, unsigned index)
{
	static const uint8_t rest[][3] = {
		[FUTEX_WAIT] = { ARG_TIMESPEC },
		[FUTEX_REQUEUE] = { ARG_UINT, ARG_POINTER },
		[FUTEX_CMP_REQUEUE] = { ARG_UINT, ARG_POINTER, ARG_UINT },
		[FUTEX_WAKE_OP] = { ARG_UINT, ARG_POINTER, ARG_HEX },
		[FUTEX_LOCK_PI] = { ARG_TIMESPEC },
		[FUTEX_WAIT_BITSET] = { ARG_TIMESPEC, ARG_NONE, ARG_FUTEX_BITSET },
		[FUTEX_WAKE_BITSET] = { ARG_NONE, ARG_NONE, ARG_FUTEX_BITSET },
		[FUTEX_WAIT_REQUEUE_PI] = { ARG_TIMESPEC, ARG_POINTER },
		[FUTEX_CMP_REQUEUE_PI] = { ARG_UINT, ARG_POINTER, ARG_UINT },
		[FUTEX_LOCK_PI2] = { ARG_TIMESPEC },
	};

	operation &= (uint32_t)FUTEX_CMD_MASK;
	return operation < ARRAY_COUNT(rest) ? rest[operation][index - 3] : ARG_HEX;
}

static enum arg_type socket_option(uint32_t level)
{
	switch (level) {
	case SOL_SOCKET:
		return ARG_SO_OPTION;
	case IPPROTO_IP:
		return ARG_IP_OPTION;
	case IPPROTO_IPV6:
		return ARG_IPV6_OPTION;
	case IPPROTO_TCP:
		return ARG_TCP_OPTION;
	default:
		return ARG_INT;
	}
}

enum arg_type call_type_of(const struct call_type *call, const uint64_t *args, unsigned index)
{
	switch (call->types[index]) {
	case ARG_CREATION_MODE:
		return args[index - 1] & (O_CREAT | TMPFILE_BIT) ? ARG_MODE : ARG_NONE;
	case ARG_FCNTL_VALUE:
		return fcntl_value((uint32_t)args[1]);
	case ARG_FUTEX_TIMEOUT:
	case ARG_FUTEX_MORE:
		return futex_value((uint32_t)args[1], index);
	case ARG_REMAP_TARGET:
		return args[index - 1] & MREMAP_FIXED ? ARG_POINTER : ARG_NONE;
	case ARG_SOCKET_OPTION:
		return socket_option((uint32_t)args[index - 1]);
	case ARG_PROTOCOL:
		if ((uint32_t)args[0] == AF_INET || (uint32_t)args[0] == AF_INET6)
			return ARG_IP_PROTOCOL;
		return ARG_INT;
	default:
		return call->types[index];
	}
}
