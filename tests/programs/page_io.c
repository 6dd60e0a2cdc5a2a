/*
 * usage: page_io NAME HOW FILE FIRST STEP COUNT
 *
 * Takes the task name NAME, and touches COUNT pages of FILE, from page FIRST on and STEP apart.
 * HOW is one of the methods below.
 */
#include <fcntl.h>
#include <linux/aio_abi.h>
#include <linux/io_uring.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "workload.h"

#define PAGE 4096L

static char page[PAGE] __attribute__((aligned(PAGE)));

static void write_page(int fd, off_t offset)
{
	MUST(pwrite(fd, page, PAGE, offset) == PAGE);
}

static void read_page(int fd, off_t offset)
{
	MUST(pread(fd, page, PAGE, offset) == PAGE);
}

/* Prints a line, and reads the moment that standard input, a disk's `inflight` file, shows a read.
 */
static void read_when_busy(int fd, off_t offset)
{
	MUST(write(STDOUT_FILENO, "\n", 1) == 1);
	do {
		memset(page, 0, PAGE);
		MUST(pread(STDIN_FILENO, page, PAGE - 1, 0) > 0 && !usleep(10000));
	} while (!number_in(page));
	read_page(fd, offset);
}

static void write_mapped(int fd, off_t offset)
{
	char *mapped = mmap(NULL, PAGE, PROT_WRITE, MAP_SHARED, fd, offset);

	MUST(mapped != MAP_FAILED);
	mapped[0] = 1;
	MUST(!munmap(mapped, PAGE));
}

static void read_mapped(int fd, off_t offset)
{
	volatile char *mapped = mmap(NULL, PAGE, PROT_READ, MAP_SHARED, fd, offset);

	MUST(mapped != MAP_FAILED);
	page[0] = mapped[0];
	MUST(!munmap((void *)mapped, PAGE));
}

/* A private copy of the page goes out to swap and comes back. */
static void swap_mapped(int fd, off_t offset)
{
	volatile char *mapped = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE, fd, offset);

	MUST(mapped != MAP_FAILED);
	mapped[0] = 1;
	MUST(!madvise((void *)mapped, PAGE, MADV_PAGEOUT) && mapped[0] == 1);
}

/* The buffer is a mapping of this program's own file, which the write must not be charged to. */
static void write_from_mapping(int fd, off_t offset)
{
	static void *mapped;

	if (!mapped)
		mapped = mmap(NULL, PAGE, PROT_READ, MAP_SHARED, open("/proc/self/exe", O_RDONLY),
			      0);
	MUST(pwrite(fd, mapped, PAGE, offset) == PAGE);
}

static void write_by_aio(int fd, off_t offset)
{
	static aio_context_t context;
	struct iocb request = { .aio_lio_opcode = IOCB_CMD_PWRITE,
				.aio_fildes = (uint32_t)fd,
				.aio_buf = (uintptr_t)page,
				.aio_nbytes = PAGE,
				.aio_offset = offset };
	struct iocb *requests = &request;
	struct io_event result;

	MUST(context || !syscall(SYS_io_setup, 1, &context));
	MUST(syscall(SYS_io_submit, context, 1, &requests) == 1);
	MUST(syscall(SYS_io_getevents, context, 1, 1, &result, NULL) == 1 && result.res == PAGE);
}

/* A new ring for each page, whose one request is made by a worker thread. */
static void read_by_ring(int fd, off_t offset)
{
	struct io_uring_params layout = { 0 };
	int ring = (int)syscall(SYS_io_uring_setup, 1, &layout);
	const int access = PROT_READ | PROT_WRITE;
	char *queues = mmap(NULL, PAGE, access, MAP_SHARED, ring, IORING_OFF_SQ_RING);
	struct io_uring_sqe *entry = mmap(NULL, PAGE, access, MAP_SHARED, ring, IORING_OFF_SQES);

	MUST(queues != MAP_FAILED && entry != MAP_FAILED);
	*entry = (struct io_uring_sqe){ .opcode = IORING_OP_READ,
					.flags = IOSQE_ASYNC,
					.fd = fd,
					.off = (uint64_t)offset,
					.addr = (uintptr_t)page,
					.len = PAGE };
	*(volatile uint32_t *)(queues + layout.sq_off.tail) = 1;
	MUST(syscall(SYS_io_uring_enter, ring, 1, 1, IORING_ENTER_GETEVENTS, NULL, 0) == 1);
	MUST(((struct io_uring_cqe *)(queues + layout.cq_off.cqes))->res == PAGE);
}

static const struct method {
	const char *name;
	int flags;
	void (*touch)(int fd, off_t offset);
} methods[] = {
	{ "write", O_WRONLY | O_CREAT, write_page },
	{ "sync-write", O_WRONLY | O_CREAT | O_SYNC, write_page },
	{ "direct-write", O_WRONLY | O_CREAT | O_DIRECT, write_from_mapping },
	{ "aio-write", O_WRONLY | O_CREAT | O_DIRECT, write_by_aio },
	{ "mmap-write", O_RDWR, write_mapped },
	{ "read", O_RDONLY, read_page },
	{ "busy-read", O_RDONLY, read_when_busy },
	{ "direct-read", O_RDONLY | O_DIRECT, read_page },
	{ "ring-read", O_RDONLY | O_DIRECT, read_by_ring },
	{ "mmap-read", O_RDONLY, read_mapped },
	{ "swap", O_RDONLY, swap_mapped },
};

int main(int argc, char **argv)
{
	const struct method *method = methods;

	MUST(argc == 7 && !prctl(PR_SET_NAME, argv[1]));
	while (strcmp(method->name, argv[2]) != 0)
		MUST(++method < methods + sizeof(methods) / sizeof(*methods));
	int fd = open(argv[3], method->flags, 0600);

	MUST(fd >= 0);
	memset(page, 'x', PAGE);
	for (long i = 0, count = number_in(argv[6]); i < count; i++)
		method->touch(fd, (number_in(argv[4]) + i * number_in(argv[5])) * PAGE);
	return 0;
}
