/* Sending what stands behind a call's arguments. argument_record.h has the records. */
#pragma once

#include "capture/bpf/programs/file.h"

#define NO_DESCRIPTOR (-1)

/* An argument that is being sent. */
struct source {
	struct argument argument;
	__u32 number;
	__u8 compat, dropped;
	__u8 unread; /* a bit for each argument whose memory was not there */
};

/* All of these give 0 if the ring is full. */

/* `phase` is PHASE_ENTRY or PHASE_RETURN. The first is late if the call has `returned`. */
int send_arguments(__u32 number, __u32 flags, __u32 phase, __u32 returned);
/* The files of a call with CALL_TRANSFERS, which has returned. */
int send_transfers(__u32 number, __u32 flags);
/* The arguments of the program that the running thread has just become. */
int send_exec_argv(void);

/* A struct file. Unless `all`, only if it has a path. */
int send_file(struct source *source, __u64 file, __u32 all);

static __always_inline const volatile struct call_reading *reading_of(__u32 number, __u32 flags)
{
	__u64 index = number;

	OPAQUE(index);
	if (index >= CALL_NUMBERS)
		return NULL;
	return flags & RECORD_COMPAT ? &settings.readings[1][index] : &settings.readings[0][index];
}

static __always_inline bool call_has_trait(__u32 number, __u32 flags, __u32 traits)
{
	const volatile struct call_reading *reading = reading_of(number, flags);

	return reading && reading->traits & traits;
}

/* The running thread's call. Its `shape` is left out. */
static __always_inline void read_own_call(struct call *call, struct source *source, __u32 number,
					  __u32 flags, bool returned)
{
	struct pt_regs *registers = (void *)bpf_task_pt_regs(bpf_get_current_task_btf());

	source->number = number;
	source->compat = flags & RECORD_COMPAT;
	arch_call_args(registers, source->compat, call->args, CALL_ARGS_MAX);
	call->returned = returned;
	call->ret = returned ? arch_call_result(registers, source->compat) : 0;
}

/* Starts a record with room for `size` bytes, which the caller fills before ring_seal. */
static __always_inline struct argument_record *
claim_argument(struct claim *claim, struct source *source, __u32 form, __u32 size)
{
	struct argument_record *record =
		ring_claim(claim, sizeof(*record) + RECORD_ALIGN(size), RECORD_ARGUMENT,
			   bpf_get_current_task_btf()->pid, source->compat ? RECORD_COMPAT : 0,
			   source->number);

	if (!record)
		return NULL;
	record->argument = source->argument;
	record->argument.form = form;
	record->argument.size = size;
	source->argument.flags &= ARGUMENT_AFTER_SUCCESS;
	return record;
}
