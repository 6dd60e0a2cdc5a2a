/* Writes each argument by its type. */
#include "event/calls/arguments.h"

#include <fcntl.h>

#include "base/digits.h"
#include "event/calls/constants.h"
#include "event/codes.h"

#define SIGNAL_REAL_TIME 32
#define SIGNAL_LAST 64

void arguments_take_decoded(struct call_arguments *call, struct text objects[CALL_OBJECTS],
			    struct text list)
{
	struct text item;

	for (size_t i = 0; i < ARRAY_COUNT(call->decoded) && list_next(&list, &item); i++)
		if (item.length)
			call->decoded[i] = item;
	for (size_t i = 0; i < CALL_OBJECTS && list_next(&list, &item); i++)
		if (item.length)
			objects[i] = item;
}

static void add_signal(struct buffer *out, int32_t signal)
{
	if (signal_name(signal))
		buffer_add_string(out, signal_name(signal));
	else if (signal == SIGNAL_REAL_TIME)
		buffer_add_string(out, "SIGRTMIN");
	else if (signal > SIGNAL_REAL_TIME && signal <= SIGNAL_LAST)
		buffer_printf(out, "SIGRT_%d", signal - SIGNAL_REAL_TIME);
	else
		buffer_printf(out, "%d", signal);
}

/* The kernel ignores the upper half of a register that holds an int, so it may be anything. */
static char *put_number_of(char *at, enum arg_type type, uint64_t value)
{
	switch (type) {
	case ARG_DIRFD:
		if ((int32_t)value == AT_FDCWD)
			return PUT_LITERAL(at, "AT_FDCWD");
		return put_int(at, (int32_t)value);
	case ARG_INT:
	case ARG_FD ... ARG_FD_CONNECTING:
		return put_int(at, (int32_t)value);
	case ARG_ID:
		if ((int32_t)value == -1)
			return put_int(at, -1);
		return put_uint(at, (uint32_t)value);
	case ARG_UINT:
		return put_uint(at, (uint32_t)value);
	case ARG_LONG:
		return put_int(at, (int64_t)value);
	case ARG_SIZE:
		return put_uint(at, value);
	case ARG_HEX:
		return value ? put_hex(at, value) : put_uint(at, 0);
	default:
		return value ? put_hex(at, value) : PUT_LITERAL(at, "NULL");
	}
}

void argument_add(struct buffer *out, const struct arch *arch, enum arg_type type, uint64_t value)
{
	if (arg_has_names(type))
		constant_add(out, arch, type, (uint32_t)value);
	else if (type == ARG_SIGNAL)
		add_signal(out, (int32_t)value);
	else if (type == ARG_MODE)
		buffer_printf(out, "%#03o", (uint16_t)value);
	else
		buffer_commit(out, put_number_of(buffer_reserve(out, DIGITS_ROOM), type, value));
}

/*
 * A 32-bit program passes a 64-bit value in two registers, and some calls take other arguments
 * there. That shows in their count, unless the source gives all six registers for any call.
 */
static bool fits_type(const struct call_arguments *call)
{
	return call->count == CALL_ARGUMENTS || call->count == call_type_count(call->type);
}

void arguments_add(struct buffer *out, const struct arch *arch, const struct call_arguments *call)
{
	bool typed = fits_type(call);
	size_t start = out->size;

	for (unsigned i = 0; i < call->count; i++) {
		enum arg_type type = typed ? call_type_of(call->type, call->values, i) : ARG_HEX;

		if (type == ARG_NONE)
			continue;
		if (out->size > start)
			buffer_add_string(out, ", ");
		if (call->decoded[i].length)
			buffer_add(out, call->decoded[i].data, call->decoded[i].length);
		else
			argument_add(out, arch, type, call->values[i]);
	}
}

bool arguments_descriptor(const struct call_arguments *call, int32_t *fd)
{
	int index = call_descriptor_index(call->type);

	for (int i = 0; index < 0 && i < CALL_ARGUMENTS; i++)
		if (call->type->types[i] == ARG_DIRFD)
			index = i;
	if (index < 0 || (unsigned)index >= call->count || (index && !fits_type(call)))
		return false;
	*fd = (int32_t)call->values[index];
	return *fd >= 0;
}
