/*
 * usage: ring_open FILE
 *
 * Opens FILE and reads its first 64 KiB, both through io_uring, so that no call names it.
 */
#include <fcntl.h>
#include <linux/io_uring.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "workload.h"

static int run_request(struct io_uring_sqe request)
{
	struct io_uring_params layout = { 0 };
	int ring = (int)syscall(SYS_io_uring_setup, 1, &layout);
	const int access = PROT_READ | PROT_WRITE;
	char *queues = mmap(NULL, 4096, access, MAP_SHARED, ring, IORING_OFF_SQ_RING);
	struct io_uring_sqe *entry = mmap(NULL, 4096, access, MAP_SHARED, ring, IORING_OFF_SQES);

	MUST(queues != MAP_FAILED && entry != MAP_FAILED);
	*entry = request;
	*(volatile uint32_t *)(queues + layout.sq_off.tail) = 1;
	MUST(syscall(SYS_io_uring_enter, ring, 1, 1, IORING_ENTER_GETEVENTS, NULL, 0) == 1);
	return ((struct io_uring_cqe *)(queues + layout.cq_off.cqes))->res;
}

int main(int argc, char **argv)
{
	static char data[64 << 10];

	MUST(argc == 2);
	int fd = run_request((struct io_uring_sqe){
		.opcode = IORING_OP_OPENAT, .fd = AT_FDCWD, .addr = (uintptr_t)argv[1] });

	MUST(run_request((struct io_uring_sqe){ .opcode = IORING_OP_READ,
						.fd = fd,
						.addr = (uintptr_t)data,
						.len = sizeof(data) }) == sizeof(data));
	return 0;
}
