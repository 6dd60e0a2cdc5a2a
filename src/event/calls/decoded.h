/*
 * What stands behind the arguments of one call: files, sockets, strings and small structs. The
 * recorder fills it from what the BPF programs copied, and `now` from /proc, so both say the same.
 *
 * Each argument gets an item of text that is ready to be shown in its place. A string that was cut
 * is followed by "...", and one that could not be read is its address with a comment.
 */
#pragma once

#include "event/calls/arguments.h"

struct socket_ends {
	uint64_t inode;
	const char *protocol;  /* "TCP", "UDP", "UNIX", or NULL */
	string_id local, peer; /* see socket_address_name */
};

/* Set `trace`, and zero the rest. */
struct decoded_call {
	struct trace *trace;
	const struct call_type *type;
	struct buffer items[CALL_ARGUMENTS + 1];
	string_id paths[CALL_ARGUMENTS + 1];
	string_id local, peer;
	int socket; /* the index of the argument that is a socket, or -1 */
	struct buffer scratch;
};

void decoded_begin(struct decoded_call *call, const struct call_type *type);
void decoded_free(struct decoded_call *call);
void decoded_keep(const struct decoded_call *call);

/* `index` is that of an argument, or CALL_RESULT. `path` is as /proc has it, so also "pipe:[7]". */
void decoded_file(struct decoded_call *call, unsigned index, int32_t fd, string_id path,
		  bool deleted);
void decoded_socket(struct decoded_call *call, unsigned index, int32_t fd,
		    const struct socket_ends *ends);
/* A string. If it is a file's name without a directory before it, it starts from `current`. */
void decoded_string(struct decoded_call *call, unsigned index, struct text text, bool cut,
		    string_id current);
/* Strings, each ended by a NUL. */
void decoded_strings(struct decoded_call *call, unsigned index, struct text list, bool cut);
/* What any other pointer leads to: as many bytes as arg_bytes says, or fewer. */
void decoded_struct(struct decoded_call *call, unsigned index, struct text bytes, bool cut);
void decoded_unreadable(struct decoded_call *call, unsigned index, uint64_t address);

/* The first file that the call is about, or the second; STRING_EMPTY if there is none. */
string_id decoded_path(const struct decoded_call *call, unsigned which);
/* Sets the fields that hold it all in a syscall.entry or a syscall.return. */
void decoded_store(struct decoded_call *call, struct batch *batch, struct row row, type_id type);
/* Lends the items to `arguments`. */
void decoded_lend(const struct decoded_call *call, struct call_arguments *arguments);

/* Whether anything is read for this argument of a call that takes `count` of them. */
bool arg_is_decoded(const struct call_type *call, unsigned index, unsigned count,
		    enum syscall_abi abi);
/* A string, and a list of them, as items have them. */
void quoted_add(struct buffer *out, struct text text);
void quoted_list_add(struct buffer *out, struct text list, bool cut);
/* "10.0.0.1:80", "[::1]:80", a path or "@abstract"; STRING_EMPTY if the sockaddr names nothing. */
string_id socket_address_name(struct trace *trace, const void *address, size_t size);
/* Whether such a name is that of a Unix socket. */
bool socket_name_is_unix(const char *name);
