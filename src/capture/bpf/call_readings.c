/* Tells the programs what to read for each call, from the table of argument types. */
#include "capture/bpf/arguments.h"

static unsigned traits_of_type(enum arg_type type)
{
	switch (type) {
	case ARG_FD_CONNECTING:
	case ARG_MESSAGES:
		return READ_AT_ENTRY | READ_AT_RETURN | READ_SOCKET_AGAIN;
	case ARG_PEER_OUT:
	case ARG_LOCAL_OUT:
	case ARG_MESSAGE_OUT:
	case ARG_FD_PAIR_OUT:
	case ARG_STATUS_OUT:
		return READ_AT_RETURN;
	case ARG_ARGV:
		return READ_AT_ENTRY | READ_EXECS;
	default:
		return READ_AT_ENTRY;
	}
}

static struct call_reading reading_of(const struct syscall *call, enum syscall_abi abi)
{
	const struct call_type *type = call_type_find(call->name);
	struct call_reading reading = { 0 };

	for (unsigned i = 0; i < call->arg_count; i++) {
		if (!arg_is_decoded(type, i, call->arg_count, abi))
			continue;
		reading.types[i] = type->types[i];
		reading.traits |= (uint8_t)traits_of_type(type->types[i]);
	}
	if (type->types[CALL_RESULT] == ARG_FD) {
		reading.types[CALL_RESULT] = ARG_FD;
		reading.traits |= READ_AT_RETURN;
	}
	if (!strcmp(call->name, "close"))
		reading.traits |= READ_CLOSES;
	return reading;
}

void call_readings_fill(struct call_reading readings[CALL_ABIS][CALL_NUMBERS])
{
	for (enum syscall_abi abi = 0; abi < SYSCALL_ABIS; abi++) {
		for (int number = 0; number < CALL_NUMBERS; number++) {
			const struct syscall *call = syscall_find(arch_native(), abi, number);

			if (call)
				readings[abi][number] = reading_of(call, abi);
		}
	}
}
