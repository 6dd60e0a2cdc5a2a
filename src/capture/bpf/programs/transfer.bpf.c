/* Bytes that reach a file or a socket by another way than a read or a write on its descriptor. */
#include "capture/bpf/programs/arguments.h"

/* READV, READ_FIXED, RECVMSG, READ, RECV and READV_FIXED */
#define URING_READS (1ULL << 1 | 1ULL << 4 | 1ULL << 10 | 1ULL << 22 | 1ULL << 27 | 1ULL << 60)
/* WRITEV, WRITE_FIXED, SENDMSG, WRITE, SEND, SPLICE, SEND_ZC, SENDMSG_ZC and WRITEV_FIXED */
#define URING_WRITES                                                                               \
	(1ULL << 2 | 1ULL << 5 | 1ULL << 9 | 1ULL << 23 | 1ULL << 26 | 1ULL << 30 | 1ULL << 47 |   \
	 1ULL << 48 | 1ULL << 61)

struct io_cqe___transfer {
	__s32 res;
} __attribute__((preserve_access_index));

struct io_kiocb___transfer {
	struct file *file;
	__u8 opcode;
	struct io_cqe___transfer cqe;
} __attribute__((preserve_access_index));

/* A socket's share of such a call is its result, so only files are sent. */
__noinline int send_transfers(__u32 number, __u32 flags)
{
	const volatile struct call_reading *reading = reading_of(number, flags);
	struct source source = {};
	struct call call = {};

	read_own_call(&call, &source, number, flags, true);
	if (!reading || call.ret <= 0)
		return 1;
	source.argument.amount = call.ret;
#pragma nounroll
	for (__u32 i = 0; i < 3; i++) {
		__u32 type = reading->types[i];

		if (type != ARG_FD_IN && type != ARG_FD_OUT)
			continue;
		source.argument.phase = type == ARG_FD_IN ? PHASE_READ : PHASE_WRITTEN;
		source.argument.value = call.args[i];
		if (!send_file(&source, (__u64)file_of(call.args[i]), false))
			return 0;
	}
	return 1;
}

/* A request completes in the thread that submitted it, or in a worker of the same process. */
PROGRAM(uring_transfer, io_uring_complete,
	EVENT_BIT(FILE_READ) | EVENT_BIT(FILE_WRITE) | EVENT_BIT(SOCKET_TRANSFER), .optional = true)
{
	struct io_kiocb___transfer *request = (void *)raw_argument(ctx, 1);
	struct source source = { .argument.value = NO_DESCRIPTOR };
	__u32 opcode;
	__s32 bytes;

	if (!bpf_core_field_exists(request->cqe) || !request || !current_in_scope())
		return 0;
	opcode = PEEK(request, opcode);
	bytes = PEEK(request, cqe.res);
	if (bytes <= 0 || opcode >= 64 || !((URING_READS | URING_WRITES) >> opcode & 1))
		return 0;
	source.argument.phase = URING_READS >> opcode & 1 ? PHASE_READ : PHASE_WRITTEN;
	source.argument.amount = bytes;
	if (!current_is_known(bpf_get_current_task_btf()->pid) ||
	    !send_file(&source, (__u64)PEEK(request, file), wanted(EVENT_BIT(SOCKET_TRANSFER))))
		ring_drop(1);
	return 0;
}
