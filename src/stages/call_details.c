/* Puts a call's details together from its entry, its return and its file event. */
#include "stages/call_details.h"

#include <sys/socket.h>

#include "base/escape.h"
#include "event/codes.h"

#define TEXT_FIELDS (BIT(SYSCALLS_ARGS) | BIT(SYSCALLS_RESULT))
#define ARGUMENT_FIELDS (BIT(SYSCALL_ARG5 + 1) - BIT(SYSCALL_ARG0))

_Static_assert((int)UNFINISHED_FD == SYSCALLS_FD && (int)UNFINISHED_ARGS == SYSCALLS_ARGS &&
		       (int)UNFINISHED_BEGAN_EARLIER == SYSCALLS_BEGAN_EARLIER,
	       "both results have the fields of an entry in the same places");
_Static_assert(SYSCALLS_PEER - SYSCALLS_PATH == CALL_PEER, "in the order of enum call_object");

static void want_by_name(struct trace *trace, type_id id, const char *name)
{
	int field = type_field(trace_type(trace, id), name);

	if (field >= 0)
		trace_want(trace, id, BIT(field));
}

/* Live, to want an event is to capture it, and --decode is the better way to learn a path. */
static void want_files(struct trace *trace)
{
	for (type_id type = EVENT_FILE_OPEN; type <= EVENT_FILE_SYNC; type++)
		if (!trace->info.live && !trace_is_decoded(trace))
			trace_want(trace, type, BIT(FILE_PATH) | BIT(FILE_FD));
}

void call_details_want(struct trace *trace, uint64_t fields)
{
	trace_want(trace, EVENT_SYSCALL_ENTRY, BIT(ENTRY_BEGAN_EARLIER));
	if (fields & ~(BIT(SYSCALLS_BEGAN_EARLIER) | BIT(SYSCALLS_USER_STACK))) {
		trace_want(trace, EVENT_SYSCALL_ENTRY,
			   ARGUMENT_FIELDS | BIT(ENTRY_DECODED) | BIT(ENTRY_SOCKET));
		trace_want(trace, EVENT_SYSCALL_RETURN, BIT(SYSCALL_RET) | BIT(RETURN_DECODED));
		want_files(trace);
	}
	if (fields & BIT(SYSCALLS_USER_STACK)) {
		want_by_name(trace, EVENT_SYSCALL_ENTRY, "user_stack");
		want_by_name(trace, EVENT_SYSCALL_RETURN, "user_stack");
	}
}

bool call_details_use_files(const struct trace *trace)
{
	return !trace->info.live && trace_type(trace, EVENT_FILE_READ)->wanted &&
	       trace_type(trace, EVENT_SYSCALL_RETURN)->wanted_fields & BIT(RETURN_DECODED);
}

void call_describer_forget(struct call_describer *describer)
{
	describer->types.count = 0;
}

void call_describer_free(struct call_describer *describer)
{
	VECTOR_FREE(describer->types);
	buffer_free(&describer->annotated);
	buffer_free(&describer->text);
}

static void follow_schema(struct call_describer *describer)
{
	const struct trace *trace = describer->trace;

	describer->schema_version = trace->schema_version;
	describer->arch = arch_find(trace->info.machine);
	describer->entry_stack = type_field(trace_type(trace, EVENT_SYSCALL_ENTRY), "user_stack");
	describer->return_stack = type_field(trace_type(trace, EVENT_SYSCALL_RETURN), "user_stack");
}

static const struct call_type *type_of(struct call_describer *describer, string_id name)
{
	const struct call_type **type = VECTOR_AT(describer->types, name);

	if (!*type)
		*type = call_type_find(trace_string(describer->trace, name)->text);
	return *type;
}

static void take_decoded(struct call_details *details, const struct batch *batch, struct row row,
			 unsigned field)
{
	if (row_has(row, field))
		arguments_take_decoded(&details->arguments, details->objects,
				       batch_text(batch, FIELD_LIST, row_value(row, field)));
}

/* Which argument a file event is about: an open's name, or else the descriptor that it gives. */
static int index_of_file(const struct call_arguments *call, struct row file)
{
	for (int i = 0; i < (int)call->count; i++) {
		enum arg_type type = call->type->types[i];

		if (type == ARG_NAME ||
		    (arg_is_descriptor(type) && row_has(file, FILE_FD) &&
		     (int32_t)call->values[i] == (int32_t)row_value(file, FILE_FD)))
			return i;
	}
	return -1;
}

/* The path is written after the descriptor or the pointer that stands for it. */
static void take_file(struct call_describer *describer, const struct call_events *events,
		      struct call_details *details)
{
	struct call_arguments *call = &details->arguments;
	struct text path =
		batch_text(events->batch, FIELD_STRING, row_get(events->file, FILE_PATH));
	struct buffer *text = &describer->annotated;
	int index = index_of_file(call, events->file);

	if (!path.length || details->objects[CALL_PATH].length)
		return;
	details->objects[CALL_PATH] = path;
	if (index < 0)
		return;
	text->size = 0;
	argument_add(text, NULL, call->type->types[index], call->values[index]);
	buffer_add_char(text, '<');
	escape_text(text, path.data, path.length);
	buffer_add_char(text, '>');
	call->decoded[index] = (struct text){ text->data, text->size };
}

void call_details_read(struct call_describer *describer, const struct call_events *events,
		       struct call_details *details)
{
	struct call_arguments *call = &details->arguments;
	struct row entry = events->entry;

	if (UNLIKELY(describer->schema_version != describer->trace->schema_version))
		follow_schema(describer);
	*details = (struct call_details){ .arguments.type = type_of(describer, events->name) };
	for (; call->count < CALL_ARGUMENTS && row_has(entry, SYSCALL_ARG0 + call->count);
	     call->count++)
		call->values[call->count] = row_value(entry, SYSCALL_ARG0 + call->count);
	details->began_earlier = row_get(entry, ENTRY_BEGAN_EARLIER);
	if (describer->entry_stack >= 0)
		details->user_stack = (string_id)row_get(entry, (unsigned)describer->entry_stack);
	take_decoded(details, events->entry_batch, entry, ENTRY_DECODED);
	if (!events->returned.rows)
		return;
	if (!details->user_stack && describer->return_stack >= 0)
		details->user_stack =
			(string_id)row_get(events->returned, (unsigned)describer->return_stack);
	take_decoded(details, events->batch, events->returned, RETURN_DECODED);
	if (events->file.rows)
		take_file(describer, events, details);
}

static void add_result(struct buffer *out, const struct call_arguments *call, uint64_t ret)
{
	const struct text *decoded = &call->decoded[CALL_RESULT];
	enum arg_type type = call->type->types[CALL_RESULT];
	const char *error = result_is_error(ret) ? errno_name(-(int64_t)ret) : NULL;

	if (error) {
		buffer_add_string(out, "-1 ");
		buffer_add_string(out, error);
	} else if (decoded->length) {
		buffer_add(out, decoded->data, decoded->length);
	} else {
		argument_add(out, NULL, result_is_error(ret) ? ARG_LONG : type, ret);
	}
}

/* Both are written before either joins the batch, whose blobs may then move. */
static void set_texts(struct call_describer *describer, const struct call_events *events,
		      const struct call_arguments *call, uint64_t fields, struct batch *batch,
		      struct row row)
{
	struct buffer *text = &describer->text;
	bool has_args =
		fields & BIT(SYSCALLS_ARGS) && (call->count || !call_type_count(call->type));
	bool has_result = fields & BIT(SYSCALLS_RESULT) && events->returned.rows &&
			  row_has(events->returned, SYSCALL_RET);

	text->size = 0;
	if (has_args)
		arguments_add(text, describer->arch, call);
	size_t split = text->size;

	if (has_result)
		add_result(text, call, row_value(events->returned, SYSCALL_RET));
	const char *data = buffer_string(text);

	if (has_args)
		row_set(row, SYSCALLS_ARGS, batch_add_blob(batch, data, split));
	if (has_result)
		row_set(row, SYSCALLS_RESULT,
			batch_add_blob(batch, data + split, text->size - split));
}

/* What a call has moved through its socket. A peek leaves its bytes for the next call. */
static void set_bytes(const struct call_events *events, const struct call_arguments *call,
		      struct row row)
{
	uint64_t socket = row_get(events->entry, ENTRY_SOCKET);
	int64_t bytes = MAX((int64_t)row_get(events->returned, SYSCALL_RET), 0);

	if (!row_has(events->entry, ENTRY_SOCKET) || socket >= call->count)
		return;
	for (unsigned i = 0; i < call->count; i++)
		if (call->type->types[i] == ARG_MESSAGES ||
		    (call->type->types[i] == ARG_MSG_FLAGS && call->values[i] & MSG_PEEK))
			return;
	if (call->type->types[socket] == ARG_FD_IN)
		row_set(row, SYSCALLS_READ_BYTES, (uint64_t)bytes);
	else if (call->type->types[socket] == ARG_FD_OUT)
		row_set(row, SYSCALLS_WRITE_BYTES, (uint64_t)bytes);
}

void call_describe(struct call_describer *describer, const struct call_events *events,
		   uint64_t fields, struct batch *batch, struct row row)
{
	struct call_details details;
	int32_t fd;

	call_details_read(describer, events, &details);
	if (fields & BIT(SYSCALLS_FD) && arguments_descriptor(&details.arguments, &fd))
		row_set(row, SYSCALLS_FD, (uint64_t)fd);
	for (unsigned i = 0; i < CALL_OBJECTS; i++) {
		struct text object = details.objects[i];

		if (fields & BIT(SYSCALLS_PATH + i) && object.length)
			row_set(row, SYSCALLS_PATH + i,
				names_add(&describer->trace->names, object.data, object.length));
	}
	if (details.user_stack)
		row_set(row, SYSCALLS_USER_STACK, details.user_stack);
	if (details.began_earlier)
		row_set(row, SYSCALLS_BEGAN_EARLIER, true);
	if (events->returned.rows)
		set_bytes(events, &details.arguments, row);
	if (fields & TEXT_FIELDS)
		set_texts(describer, events, &details.arguments, fields, batch, row);
}
