/* Reads what a sleeping thread's arguments lead to, from its memory and its descriptors. */
#include "capture/inspect/process.h"

#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

#define DELETED " (deleted)"
#define SOCKET "socket:["

/* `fd` may be AT_FDCWD. Returns the length, or 0. */
static size_t read_link(pid_t tid, int32_t fd, char target[PATH_MAX])
{
	char link[64];

	if (fd == AT_FDCWD)
		snprintf(link, sizeof(link), "/proc/%d/cwd", tid);
	else
		snprintf(link, sizeof(link), "/proc/%d/fd/%d", tid, fd);
	ssize_t length = readlink(link, target, PATH_MAX - 1);

	target[MAX(length, 0)] = '\0';
	return (size_t)MAX(length, 0);
}

void inspect_descriptor(struct inspector *inspector, pid_t tid, int32_t fd, unsigned index,
			struct decoded_call *decoded)
{
	char path[PATH_MAX];
	size_t length = read_link(tid, fd, path);
	bool deleted =
		length > strlen(DELETED) && !strcmp(path + length - strlen(DELETED), DELETED);

	if (!strncmp(path, SOCKET, strlen(SOCKET))) {
		struct socket_ends ends =
			inspect_socket(inspector, tid, strtoull(path + strlen(SOCKET), NULL, 10));

		decoded_socket(decoded, index, fd, &ends);
	} else if (length) {
		length -= deleted ? strlen(DELETED) : 0;
		decoded_file(decoded, index, fd, names_add(&inspector->trace->names, path, length),
			     deleted);
	}
}

static void read_string(pid_t tid, uint64_t address, unsigned index, struct decoded_call *decoded)
{
	char text[PATH_MAX], directory[PATH_MAX];
	size_t size = inspect_memory(tid, address, text, sizeof(text));
	size_t length = strnlen(text, size);

	if (!size) {
		decoded_unreadable(decoded, index, address);
		return;
	}
	read_link(tid, AT_FDCWD, directory);
	decoded_string(decoded, index, (struct text){ text, length }, length == size,
		       trace_name(decoded->trace, directory));
}

static void read_struct(pid_t tid, uint64_t address, uint64_t size, unsigned index,
			struct decoded_call *decoded)
{
	size_t most = arg_bytes(decoded->type->types[index]), wanted = MIN(size, most);
	char bytes[ARG_BYTES_MAX];

	if (inspect_memory(tid, address, bytes, wanted) == wanted)
		decoded_struct(decoded, index, (struct text){ bytes, wanted }, size > most);
	else
		decoded_unreadable(decoded, index, address);
}

static void read_pointer(pid_t tid, enum arg_type type, const uint64_t *values, unsigned index,
			 struct decoded_call *decoded)
{
	uint32_t next = index + 1 < CALL_ARGUMENTS ? (uint32_t)values[index + 1] : 0;
	struct msghdr message;

	switch (type) {
	case ARG_NAME:
	case ARG_TEXT:
		read_string(tid, values[index], index, decoded);
		break;
	case ARG_PEER:
	case ARG_LOCAL:
		read_struct(tid, values[index], next, index, decoded);
		break;
	case ARG_MESSAGE:
		if (inspect_memory(tid, values[index], &message, sizeof(message)) ==
			    sizeof(message) &&
		    message.msg_name)
			read_struct(tid, (uintptr_t)message.msg_name, message.msg_namelen, index,
				    decoded);
		break;
	case ARG_POLLFDS:
		read_struct(tid, values[index], next * sizeof(struct pollfd), index, decoded);
		break;
	case ARG_TIMESPEC:
	case ARG_TIMEVAL:
	case ARG_OPEN_HOW:
	case ARG_CLONE_ARGS:
		read_struct(tid, values[index], arg_bytes(type), index, decoded);
		break;
	default:
		break;
	}
}

void inspect_arguments(struct inspector *inspector, pid_t tid, const struct thread_call *call,
		       struct decoded_call *decoded)
{
	const struct call_arguments *arguments = &call->arguments;

	decoded_begin(decoded, arguments->type);
	for (unsigned i = 0; i < arguments->count; i++) {
		enum arg_type type = call_type_of(arguments->type, arguments->values, i);

		if (!arg_is_decoded(arguments->type, i, arguments->count, call->abi))
			continue;
		if (arg_is_descriptor(type) || type == ARG_DIRFD)
			inspect_descriptor(inspector, tid, (int32_t)arguments->values[i], i,
					   decoded);
		else if (arguments->values[i])
			read_pointer(tid, type, arguments->values, i, decoded);
	}
}
