/* Calls whose arguments are known. The word on the command line chooses a set. */
#include <arpa/inet.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <linux/io_uring.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include "workload.h"

#define PAGE 65536 /* on any machine, a multiple of one */

static char data[5000] = "secret-data";

/* Strings in a page that the program has not touched, so that only the kernel faults it in. */
static const char *untouched(const char *text, size_t size)
{
	int fd = memfd_create("untouched", 0);

	MUST(write(fd, text, size) == (ssize_t)size);
	const char *page = mmap(NULL, PAGE, PROT_READ, MAP_PRIVATE, fd, 0);

	MUST(page != MAP_FAILED && close(fd) == 0);
	return page;
}

static void names(void)
{
	static char long_name[5000];
	struct timespec brief = { 0, 1000 };
	int word = 0, status;

	MUST(mkdirat(AT_FDCWD, "d", 0750) == 0);
	int folder = open("d", O_RDONLY | O_DIRECTORY);
	int file = openat(folder, "a b\n", O_RDWR | O_CREAT | O_CLOEXEC, 0640);

	MUST(renameat(folder, "a b\n", AT_FDCWD, untouched("d/./b", 6)) == 0);
	MUST(unlinkat(folder, "b", 0) == 0 && ftruncate(file, 4096) == 0);
	MUST(chdir(untouched("d", 2)) == 0);
	MUST(syscall(SYS_faccessat, AT_FDCWD, "missing", R_OK) < 0);
	MUST(syscall(SYS_faccessat, AT_FDCWD, 8, F_OK) < 0);
	MUST(syscall(SYS_faccessat, AT_FDCWD, memset(long_name, 'x', 4999), F_OK) < 0);
	MUST(syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, 0, &brief) < 0);
	MUST(fsync(eventfd(0, 0)) < 0);
	if (!fork()) {
		const char *words = untouched("/bin/true\0x y", 14);

		execle(words, "true", words + 10, NULL, (char *[]){ "KEY=secret-value", NULL });
	}
	MUST(wait(&status) > 0);
}

static int bound(int type, struct sockaddr_in *address)
{
	int fd = socket(AF_INET, type, 0);
	socklen_t size = sizeof(*address);

	*address = (struct sockaddr_in){ AF_INET, 0, { htonl(INADDR_LOOPBACK) } };
	MUST(bind(fd, (void *)address, size) == 0 && getsockname(fd, (void *)address, &size) == 0);
	printf("%d\n", ntohs(address->sin_port));
	return fd;
}

/* One request on a ring of its own. */
static void through_uring(int opcode, int fd, unsigned bytes)
{
	struct io_uring_params ring = { 0 };
	int ring_fd = (int)syscall(SYS_io_uring_setup, 1, &ring);
	int access = PROT_READ | PROT_WRITE;

	MUST(ring_fd >= 0);
	char *queue = mmap(NULL, 4096, access, MAP_SHARED, ring_fd, IORING_OFF_SQ_RING);
	struct io_uring_sqe *entry = mmap(NULL, 4096, access, MAP_SHARED, ring_fd, IORING_OFF_SQES);

	MUST(queue != MAP_FAILED && entry != MAP_FAILED);
	*entry = (struct io_uring_sqe){
		.opcode = (__u8)opcode, .fd = fd, .addr = (size_t)data, .len = bytes
	};
	*(unsigned *)(queue + ring.sq_off.tail) = 1;
	MUST(syscall(SYS_io_uring_enter, ring_fd, 1, 1, IORING_ENTER_GETEVENTS, NULL, 0) == 1);
}

/*
 * Prints the ports of a TCP server and of two UDP receivers. Each way to move bytes moves another
 * power of two, so that a sum tells which were counted.
 */
static void bytes(void)
{
	struct sockaddr_in tcp, udp[2];
	int server = bound(SOCK_STREAM, &tcp), client = socket(AF_INET, SOCK_STREAM, 0);
	int from = open("from", O_RDWR | O_CREAT, 0600), to = open("to", O_RDWR | O_CREAT, 0600);
	struct iovec parts[2] = { { data, 100 }, { data, 200 } };
	struct mmsghdr messages[2];
	int ends[2];

	MUST(listen(server, 1) == 0 && connect(client, (void *)&tcp, sizeof(tcp)) == 0);
	int served = accept(server, NULL, NULL);

	MUST(pwrite(from, data, 4096, 0) == 4096 && pipe(ends) == 0);
	MUST(write(client, data, 1) == 1 && sendfile(client, from, NULL, 2) == 2);
	MUST(splice(from, NULL, ends[1], NULL, 4, 0) == 4);
	MUST(splice(ends[0], NULL, client, NULL, 4, 0) == 4);
	MUST(copy_file_range(from, NULL, to, NULL, 8, 0) == 8);
	through_uring(IORING_OP_READ, from, 16);
	through_uring(IORING_OP_WRITE, to, 32);
	through_uring(IORING_OP_SEND, client, 64);
	MUST(write(served, data, 384) == 384);
	MUST(recv(client, data, 384, MSG_PEEK | MSG_WAITALL) == 384);
	MUST(read(client, data, 128) == 128);
	through_uring(IORING_OP_RECV, client, 256);
	for (int i = 0; i < 2; i++) {
		bound(SOCK_DGRAM, &udp[i]);
		messages[i] = (struct mmsghdr){ { &udp[i], sizeof(udp[i]), &parts[i], 1 } };
	}
	MUST(sendmmsg(socket(AF_INET, SOCK_DGRAM, 0), messages, 2, 0) == 2);
}

int main(int argc, char **argv)
{
	MUST(argc == 2);
	if (!strcmp(argv[1], "names"))
		names();
	else
		bytes();
	return 0;
}
