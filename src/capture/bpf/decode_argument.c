/* Gathers the records of a call's arguments, and turns those that stand alone into events. */
#include <linux/magic.h>
#include <netinet/in.h>
#include <stdio.h>

#include "capture/bpf/decoder.h"

/* More than can be between an argument and its call at once. The rest are left over from drops. */
#define GATHERED_MAX 1024
#define PIDFS_MAGIC 0x50494446

void arguments_free(struct arguments *arguments)
{
	for (size_t i = 0; i < arguments->gathered.count; i++)
		decoded_free(&arguments->gathered.items[i].call);
	VECTOR_FREE(arguments->gathered);
}

void arguments_keep(const struct arguments *arguments)
{
	for (size_t i = 0; i < arguments->gathered.count; i++)
		if (arguments->gathered.items[i].tid)
			decoded_keep(&arguments->gathered.items[i].call);
}

static struct gathered *find_gathered(struct arguments *arguments, uint32_t tid,
				      enum argument_phase phase)
{
	for (size_t i = 0; i < arguments->gathered.count; i++) {
		struct gathered *gathered = &arguments->gathered.items[i];

		if (gathered->tid == tid && gathered->phase == phase)
			return gathered;
	}
	return NULL;
}

static struct gathered *free_place(struct arguments *arguments)
{
	struct gathered *all = arguments->gathered.items, *oldest = all;

	for (size_t i = 0; i < arguments->gathered.count; i++) {
		if (!all[i].tid)
			return &all[i];
		if (all[i].time < oldest->time)
			oldest = &all[i];
	}
	return arguments->gathered.count < GATHERED_MAX ? VECTOR_ADD(arguments->gathered) : oldest;
}

static const struct call_type *type_of(struct arguments *arguments, const struct record *record)
{
	enum syscall_abi abi = record_has(record, RECORD_COMPAT) ? SYSCALL_ABI_32 : SYSCALL_ABI_64;
	const struct call_type **type = &arguments->types[abi][record->detail % CALL_NUMBERS];

	if (!*type) {
		const struct syscall *call = syscall_find(arch_native(), abi, record->detail);

		*type = call_type_find(call ? call->name : "");
	}
	return *type;
}

static struct gathered *gathered_for(struct decoder *decoder, const struct argument_record *record)
{
	struct arguments *arguments = &decoder->arguments;
	uint32_t tid = label_tid(record->header.label);
	struct gathered *gathered = find_gathered(arguments, tid, record->argument.phase);

	if (!(record->argument.flags & ARGUMENT_FIRST))
		return gathered;
	if (!gathered)
		gathered = free_place(arguments);
	gathered->tid = tid;
	gathered->number = record->header.detail;
	gathered->phase = record->argument.phase;
	gathered->time = decoder->time;
	gathered->call.trace = decoder->trace;
	decoded_begin(&gathered->call, type_of(arguments, &record->header));
	return gathered;
}

static const char *protocol_name(const struct socket_facts *facts)
{
	bool v6 = facts->family == AF_INET6;

	if (facts->family == AF_UNIX)
		return "UNIX";
	if (facts->family == AF_NETLINK)
		return "NETLINK";
	if (facts->family != AF_INET && !v6)
		return NULL;
	if (facts->protocol == IPPROTO_TCP)
		return v6 ? "TCPv6" : "TCP";
	if (facts->protocol == IPPROTO_UDP)
		return v6 ? "UDPv6" : "UDP";
	return NULL;
}

static struct socket_ends ends_of(struct trace *trace, const struct argument_record *record)
{
	const struct socket_facts *facts = (const void *)record->bytes;
	const char *local = (const char *)(facts + 1);
	size_t room = (record->argument.size - sizeof(*facts)) / 2;

	return (struct socket_ends){
		.inode = record->argument.inode,
		.protocol = protocol_name(facts),
		.local = socket_address_name(trace, local, facts->local_size),
		.peer = socket_address_name(trace, local + room, facts->peer_size),
	};
}

/* Named as in /proc/PID/fd. */
static void take_pathless(struct decoded_call *call, const struct argument_record *record)
{
	const struct argument *argument = &record->argument;
	int length = (int)strnlen(record->bytes, PSEUDO_NAME_BYTES);
	char name[2 * PSEUDO_NAME_BYTES];
	bool deleted = false;

	if (argument->key == PIPEFS_MAGIC) {
		snprintf(name, sizeof(name), "pipe:[%llu]", argument->inode);
	} else if (argument->key == NSFS_MAGIC) {
		snprintf(name, sizeof(name), "namespace:[%llu]", argument->inode);
	} else if (argument->key == PIDFS_MAGIC) {
		snprintf(name, sizeof(name), "anon_inode:[pidfd]");
	} else if (argument->key == ANON_INODE_FS_MAGIC) {
		snprintf(name, sizeof(name), "anon_inode:%.*s", length, record->bytes);
	} else {
		snprintf(name, sizeof(name), "/%.*s", length, record->bytes);
		deleted = true;
	}
	decoded_file(call, argument->index, (int32_t)argument->value, trace_name(call->trace, name),
		     deleted);
}

static void take_string(struct decoded_call *call, const struct argument *argument,
			struct text text, string_id directory)
{
	decoded_string(call, argument->index, text, argument->flags & ARGUMENT_CUT, directory);
	/* The directory that the name started from is no longer the current one, but its result is.
	 */
	if (directory && argument->flags & ARGUMENT_AFTER_SUCCESS &&
	    !strcmp(call->type->name, "chdir"))
		call->paths[argument->index] = directory;
}

static void add_socket_transfer(struct decoder *decoder, const struct argument_record *record,
				bool written, string_id local, string_id peer)
{
	if (!decoder_wants(decoder, EVENT_SOCKET_TRANSFER))
		return;
	struct row row = decoder_add(decoder, &record->header, EVENT_SOCKET_TRANSFER,
				     decoder_task_info(decoder, &record->header));

	row_set_name(row, TRANSFER_LOCAL, local);
	row_set_name(row, TRANSFER_PEER, peer);
	row_set(row, written ? TRANSFER_WRITE_BYTES : TRANSFER_READ_BYTES, record->argument.amount);
}

/* The call's own peer is that of its socket, or else of its first message. */
static void take_message(struct decoder *decoder, struct decoded_call *call,
			 const struct argument_record *record)
{
	string_id peer = socket_address_name(decoder->trace, record->bytes, record->argument.size);

	add_socket_transfer(decoder, record, call->type->types[0] == ARG_FD_OUT, call->local,
			    peer ? peer : call->peer);
	if (!call->peer)
		call->peer = peer;
}

static void take_transfer(struct decoder *decoder, const struct argument_record *record)
{
	const struct argument *argument = &record->argument;
	bool written = argument->phase == PHASE_WRITTEN;
	type_id type = written ? EVENT_FILE_WRITE : EVENT_FILE_READ;

	if (argument->form == FORM_SOCKET) {
		struct socket_ends ends = ends_of(decoder->trace, record);

		add_socket_transfer(decoder, record, written, ends.local, ends.peer);
	}
	if (argument->form != FORM_FILE || !decoder_wants(decoder, type))
		return;
	const struct thread *thread = decoder_thread(decoder, &record->header);
	struct row row = decoder_add(decoder, &record->header, type, thread->task_info);

	row_set_name(row, FILE_PATH, paths_find(&decoder->paths, decoder->ring, argument->key));
	row_set(row, FILE_INODE, argument->inode);
	row_set(row, FILE_RET, argument->amount);
	/* A request of io_uring has no descriptor any more, and is not the call that is under way.
	 */
	if ((int32_t)argument->value < 0)
		return;
	row_set(row, FILE_FD, (uint32_t)argument->value);
	if (thread->call.name && thread->call.number == record->header.detail)
		row_set(row, FILE_DURATION, (uint64_t)(decoder->time - thread->call.time));
}

static void take_argument(struct decoder *decoder, struct decoded_call *call,
			  const struct argument_record *record)
{
	const struct argument *argument = &record->argument;
	struct text bytes = { record->bytes, argument->size };
	int32_t fd = (int32_t)argument->value;
	string_id path = argument->key ? paths_find(&decoder->paths, decoder->ring, argument->key)
				       : STRING_EMPTY;
	struct socket_ends ends;

	switch (argument->form) {
	case FORM_FILE:
		if (path)
			decoded_file(call, argument->index, fd, path,
				     argument->flags & ARGUMENT_DELETED);
		break;
	case FORM_PATHLESS:
		take_pathless(call, record);
		break;
	case FORM_SOCKET:
		ends = ends_of(decoder->trace, record);
		decoded_socket(call, argument->index, fd, &ends);
		break;
	case FORM_STRING:
		take_string(call, argument, bytes, path);
		break;
	case FORM_STRINGS:
		decoded_strings(call, argument->index, bytes, argument->flags & ARGUMENT_CUT);
		break;
	case FORM_BYTES:
		decoded_struct(call, argument->index, bytes, argument->flags & ARGUMENT_CUT);
		break;
	case FORM_MESSAGE:
		take_message(decoder, call, record);
		break;
	case FORM_UNREADABLE:
		decoded_unreadable(call, argument->index, argument->value);
		break;
	default:
		break;
	}
}

void decode_argument(struct decoder *decoder, const struct record *header)
{
	const struct argument_record *record = (const void *)header;
	const struct argument *argument = &record->argument;

	if (argument->phase >= PHASE_READ) {
		take_transfer(decoder, record);
		return;
	}
	struct gathered *gathered = gathered_for(decoder, record);

	if (gathered && argument->phase != PHASE_EXEC) {
		take_argument(decoder, &gathered->call, record);
	} else if (gathered && argument->form == FORM_STRINGS) {
		buffer_add(&gathered->call.items[0], record->bytes, argument->size);
		gathered->cut = argument->flags & ARGUMENT_CUT;
	}
}

static void attach_argv(struct batch *batch, const struct gathered *gathered, struct row row)
{
	const struct buffer *list = &gathered->call.items[0];

	if (!list->size)
		return;
	row_set(row, EXEC_ARGV, batch_add_blob(batch, list->data, list->size));
	if (gathered->cut)
		row_set(row, EXEC_ARGV_CUT, true);
}

void arguments_attach(struct decoder *decoder, const struct record *record, type_id type,
		      struct row row)
{
	uint32_t tid = label_tid(record->label);
	enum argument_phase phase = PHASE_EXEC;

	if (type != EVENT_PROCESS_EXEC)
		phase = type == EVENT_SYSCALL_ENTRY ? PHASE_ENTRY : PHASE_RETURN;
	struct gathered *gathered = find_gathered(&decoder->arguments, tid, phase);

	if (!gathered)
		return;
	if (phase == PHASE_EXEC)
		attach_argv(decoder->batch, gathered, row);
	else if (gathered->number == record->detail &&
		 gathered->time >=
			 (phase == PHASE_RETURN ? decoder_thread(decoder, record)->call.time : 0))
		decoded_store(&gathered->call, decoder->batch, row, type);
	gathered->tid = 0;
}
