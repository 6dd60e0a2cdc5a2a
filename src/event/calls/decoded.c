/* Writes the items of a decoded call, and notes its files and addresses on the way. */
#include "event/calls/decoded.h"

#include <arpa/inet.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <sys/un.h>
#include <sys/wait.h>

#include "base/digits.h"
#include "base/escape.h"
#include "base/path.h"

void decoded_begin(struct decoded_call *call, const struct call_type *type)
{
	call->type = type;
	for (size_t i = 0; i < ARRAY_COUNT(call->items); i++) {
		call->items[i].size = 0;
		call->paths[i] = STRING_EMPTY;
	}
	call->local = call->peer = STRING_EMPTY;
	call->socket = -1;
}

void decoded_free(struct decoded_call *call)
{
	for (size_t i = 0; i < ARRAY_COUNT(call->items); i++)
		buffer_free(&call->items[i]);
	buffer_free(&call->scratch);
}

void decoded_keep(const struct decoded_call *call)
{
	for (size_t i = 0; i < ARRAY_COUNT(call->paths); i++)
		trace_keep_name(call->trace, call->paths[i]);
	trace_keep_name(call->trace, call->local);
	trace_keep_name(call->trace, call->peer);
}

static struct buffer *new_item(struct decoded_call *call, unsigned index)
{
	call->items[index].size = 0;
	return &call->items[index];
}

static void add_name(struct buffer *out, const struct trace *trace, string_id name)
{
	const struct string *string = trace_string(trace, name);

	if (string->plain)
		buffer_add(out, string->text, string->length);
	else
		escape_text(out, string->text, string->length);
}

void quoted_add(struct buffer *out, struct text text)
{
	buffer_add_char(out, '"');
	for (const char *quote; (quote = memchr(text.data, '"', text.length));) {
		size_t before = (size_t)(quote - text.data);

		escape_text(out, text.data, before);
		buffer_add_string(out, "\\\"");
		text = (struct text){ quote + 1, text.length - before - 1 };
	}
	escape_text(out, text.data, text.length);
	buffer_add_char(out, '"');
}

void decoded_file(struct decoded_call *call, unsigned index, int32_t fd, string_id path,
		  bool deleted)
{
	struct buffer *out = new_item(call, index);

	argument_add(out, NULL, ARG_DIRFD, (uint64_t)fd);
	buffer_add_char(out, '<');
	add_name(out, call->trace, path);
	buffer_add_string(out, deleted ? ">(deleted)" : ">");
	call->paths[index] = path;
}

void decoded_socket(struct decoded_call *call, unsigned index, int32_t fd,
		    const struct socket_ends *ends)
{
	struct buffer *out = new_item(call, index);

	argument_add(out, NULL, ARG_FD, (uint64_t)fd);
	buffer_add_char(out, '<');
	buffer_add_string(out, ends->protocol ? ends->protocol : "socket");
	buffer_add_string(out, ":[");
	if (ends->local)
		add_name(out, call->trace, ends->local);
	else
		argument_add(out, NULL, ARG_SIZE, ends->inode);
	if (ends->peer) {
		buffer_add_string(out, "->");
		add_name(out, call->trace, ends->peer);
	}
	buffer_add_string(out, "]>");
	if (ends->local)
		call->local = ends->local;
	if (ends->peer)
		call->peer = ends->peer;
	if (index != CALL_RESULT)
		call->socket = (int)index;
}

void decoded_string(struct decoded_call *call, unsigned index, struct text text, bool cut,
		    string_id current)
{
	struct buffer *out = new_item(call, index), *path = &call->scratch;
	bool has_directory = index && call->type->types[index - 1] == ARG_DIRFD;
	string_id base = has_directory ? call->paths[index - 1] : current;

	quoted_add(out, text);
	if (cut)
		buffer_add_string(out, "...");
	if (cut || !text.length || call->type->types[index] != ARG_NAME)
		return;
	path_resolve(path, trace_string(call->trace, base)->text, text.data, text.length);
	call->paths[index] = names_add(&call->trace->names, path->data, path->size);
}

void quoted_list_add(struct buffer *out, struct text list, bool cut)
{
	buffer_add_char(out, '[');
	for (struct text item; list_next(&list, &item);) {
		quoted_add(out, item);
		if (list.length)
			buffer_add_string(out, ", ");
	}
	buffer_add_string(out, cut ? "...]" : "]");
}

void decoded_strings(struct decoded_call *call, unsigned index, struct text list, bool cut)
{
	quoted_list_add(new_item(call, index), list, cut);
}

void decoded_unreadable(struct decoded_call *call, unsigned index, uint64_t address)
{
	buffer_printf(new_item(call, index), "%#" PRIx64 " /* unreadable */", address);
}

static string_id unix_name(struct trace *trace, const struct sockaddr_un *address, size_t size)
{
	size_t length = MIN(size, sizeof(*address)) - offsetof(struct sockaddr_un, sun_path);
	char name[sizeof(address->sun_path)];

	memcpy(name, address->sun_path, length);
	if (!length || name[0])
		return names_add(&trace->names, name, strnlen(name, length));
	/* An abstract name may hold NULs anywhere, which the kernel shows in this way too. */
	for (size_t i = 0; i < length; i++)
		if (!name[i])
			name[i] = '@';
	return names_add(&trace->names, name, length);
}

string_id socket_address_name(struct trace *trace, const void *address, size_t size)
{
	union {
		sa_family_t family;
		struct sockaddr_in v4;
		struct sockaddr_in6 v6;
		struct sockaddr_un local;
	} as = { 0 };
	char text[INET6_ADDRSTRLEN + 2 * DIGITS_ROOM], *at = text;

	if (size < sizeof(as.family))
		return STRING_EMPTY;
	memcpy(&as, address, MIN(size, sizeof(as)));
	if (as.family == AF_UNIX)
		return unix_name(trace, &as.local, size);
	if (as.family == AF_INET && size >= offsetof(struct sockaddr_in, sin_zero)) {
		inet_ntop(AF_INET, &as.v4.sin_addr, at, INET_ADDRSTRLEN);
		at += strlen(at);
	} else if (as.family == AF_INET6 && size >= offsetof(struct sockaddr_in6, sin6_scope_id)) {
		*at++ = '[';
		inet_ntop(AF_INET6, &as.v6.sin6_addr, at, INET6_ADDRSTRLEN);
		at = stpcpy(at + strlen(at), "]");
	} else {
		return STRING_EMPTY;
	}
	*at++ = ':';
	at = put_uint(at, ntohs(as.v4.sin_port));
	return names_add(&trace->names, text, (size_t)(at - text));
}

bool socket_name_is_unix(const char *name)
{
	const char *colon = strrchr(name, ':');

	return !colon || (*name != '[' && name + strspn(name, "0123456789.") != colon);
}

static void add_address(struct decoded_call *call, struct buffer *out, enum arg_type type,
			struct text bytes)
{
	string_id name = socket_address_name(call->trace, bytes.data, bytes.length);
	const struct string *text = trace_string(call->trace, name);
	sa_family_t family;

	memcpy(&family, bytes.data, sizeof(family));
	buffer_add_char(out, '{');
	argument_add(out, NULL, ARG_FAMILY, family);
	if (name) {
		buffer_add_string(out, ", ");
		quoted_add(out, (struct text){ text->text, text->length });
		*(type == ARG_LOCAL || type == ARG_LOCAL_OUT ? &call->local : &call->peer) = name;
	}
	buffer_add_char(out, '}');
}

static void add_pollfds(struct buffer *out, struct text bytes, bool cut)
{
	struct pollfd one;

	buffer_add_char(out, '[');
	for (size_t at = 0; at + sizeof(one) <= bytes.length; at += sizeof(one)) {
		memcpy(&one, bytes.data + at, sizeof(one));
		buffer_printf(out, "%s{fd=%d, events=", at ? ", " : "", one.fd);
		argument_add(out, NULL, ARG_POLL_EVENTS, (uint16_t)one.events);
		buffer_add_char(out, '}');
	}
	buffer_add_string(out, cut ? ", ...]" : "]");
}

static void add_member(struct buffer *out, const char *before, enum arg_type type, uint64_t value)
{
	buffer_add_string(out, before);
	argument_add(out, arch_native(), type, value);
}

static void add_status(struct buffer *out, int status)
{
	if (WIFEXITED(status))
		add_member(out, "[exited with ", ARG_INT, (uint64_t)WEXITSTATUS(status));
	else if (WIFSTOPPED(status))
		add_member(out, "[stopped by ", ARG_SIGNAL, (uint64_t)WSTOPSIG(status));
	else if (WIFCONTINUED(status))
		buffer_add_string(out, "[continued");
	else
		add_member(out, "[killed by ", ARG_SIGNAL, (uint64_t)WTERMSIG(status));
	buffer_add_char(out, ']');
}

bool arg_is_decoded(const struct call_type *call, unsigned index, unsigned count,
		    enum syscall_abi abi)
{
	enum arg_type type = call->types[index];
	bool has_longs = type >= ARG_MESSAGE && type <= ARG_FUTEX_TIMEOUT;

	if (type < ARG_FD || type > ARG_STATUS_OUT)
		return false;
	/* A 32-bit program has other structs, and may pass one value in two registers. */
	return abi == SYSCALL_ABI_64 || (!has_longs && (!index || count == call_type_count(call)));
}

/* The structs of a fixed size. */
static void add_words(struct buffer *out, enum arg_type type, struct text bytes)
{
	union {
		uint64_t longs[5];
		int ints[2];
	} as = { 0 };

	memcpy(&as, bytes.data, MIN(bytes.length, sizeof(as)));
	switch (type) {
	case ARG_OPEN_HOW:
		add_member(out, "{flags=", ARG_OPEN_FLAGS, as.longs[0]);
		add_member(out, ", mode=", ARG_MODE, as.longs[1]);
		add_member(out, ", resolve=", ARG_RESOLVE_FLAGS, as.longs[2]);
		buffer_add_char(out, '}');
		break;
	case ARG_CLONE_ARGS:
		add_member(out, "{flags=", ARG_NAMESPACES, as.longs[0]);
		add_member(out, ", exit_signal=", ARG_SIGNAL, as.longs[4]);
		buffer_add_string(out, ", ...}");
		break;
	case ARG_FD_PAIR_OUT:
		buffer_printf(out, "[%d, %d]", as.ints[0], as.ints[1]);
		break;
	case ARG_STATUS_OUT:
		add_status(out, as.ints[0]);
		break;
	default:
		add_member(out, "{tv_sec=", ARG_LONG, as.longs[0]);
		add_member(out, type == ARG_TIMEVAL ? ", tv_usec=" : ", tv_nsec=", ARG_LONG,
			   as.longs[1]);
		buffer_add_char(out, '}');
	}
}

void decoded_struct(struct decoded_call *call, unsigned index, struct text bytes, bool cut)
{
	enum arg_type type = call->type->types[index];
	struct buffer *out = new_item(call, index);

	if (bytes.length < sizeof(sa_family_t))
		return;
	if (type == ARG_MESSAGE || type == ARG_MESSAGE_OUT) {
		buffer_add_string(out, "{msg_name=");
		add_address(call, out, type, bytes);
		buffer_add_string(out, ", ...}");
	} else if (type >= ARG_PEER && type <= ARG_LOCAL_OUT) {
		add_address(call, out, type, bytes);
	} else if (type == ARG_POLLFDS) {
		add_pollfds(out, bytes, cut);
	} else {
		add_words(out, type, bytes);
	}
}

/* A name that is NULL or empty leaves the call to its directory, which may then be any file. */
static bool names_a_file(const struct decoded_call *call, unsigned index)
{
	if (call->type->types[index] != ARG_DIRFD)
		return call->paths[index];
	const struct buffer *name = &call->items[index + 1];

	return call->paths[index] && call->type->types[index + 1] == ARG_NAME &&
	       name->size <= strlen("\"\"");
}

static bool takes_files(const struct call_type *type)
{
	for (unsigned i = 0; i < CALL_ARGUMENTS; i++)
		if (type->types[i] == ARG_NAME || arg_is_descriptor(type->types[i]))
			return true;
	return false;
}

string_id decoded_path(const struct decoded_call *call, unsigned which)
{
	unsigned found = 0;

	for (unsigned i = 0; i < CALL_ARGUMENTS; i++)
		if (names_a_file(call, i) && found++ == which)
			return call->paths[i];
	return which || takes_files(call->type) ? STRING_EMPTY : call->paths[CALL_RESULT];
}

void decoded_store(struct decoded_call *call, struct batch *batch, struct row row, type_id type)
{
	const string_id objects[CALL_OBJECTS] = { decoded_path(call, 0), decoded_path(call, 1),
						  call->local, call->peer };
	struct buffer *list = &call->scratch;

	list->size = 0;
	for (size_t i = 0; i < ARRAY_COUNT(call->items); i++) {
		buffer_add(list, call->items[i].data, call->items[i].size);
		buffer_add_char(list, '\0');
	}
	for (size_t i = 0; i < CALL_OBJECTS; i++) {
		buffer_add_string(list, trace_string(call->trace, objects[i])->text);
		buffer_add_char(list, '\0');
	}
	while (list->size > 1 && !list->data[list->size - 2])
		list->size--;
	if (list->size > 1)
		row_set(row, type == EVENT_SYSCALL_ENTRY ? ENTRY_DECODED : RETURN_DECODED,
			batch_add_blob(batch, list->data, list->size));
	if (type == EVENT_SYSCALL_ENTRY && call->socket >= 0)
		row_set(row, ENTRY_SOCKET, (uint64_t)call->socket);
}

void decoded_lend(const struct decoded_call *call, struct call_arguments *arguments)
{
	for (size_t i = 0; i < ARRAY_COUNT(call->items); i++)
		arguments->decoded[i] = (struct text){ call->items[i].data, call->items[i].size };
}
