/*
 * usage: stalls STALL[:ARGUMENT]...
 * Plants each stall in turn. Its victim is a new process with the stall's name. Where another task
 * is to blame, that is called "holder", and unless the stall says otherwise it sleeps for STALL_MS.
 */
#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/io_uring.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "workload.h"

#define STALL_MS 400
#define BLOCK 4096

static const char *argument;
static pid_t victim;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int ends[2], ready[2];
static char block[1 << 20] __attribute__((aligned(1 << 16)));

static void name(const char *comm)
{
	MUST(prctl(PR_SET_NAME, comm) == 0);
}

/* Reads a line of a thread's folder in /proc. */
static void read_proc(pid_t tid, const char *file, char *line, int size)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/%s", tid, file);
	FILE *in = fopen(path, "r");

	MUST(in && fgets(line, size, in));
	fclose(in);
}

static void await_state(pid_t tid, char state)
{
	for (char line[256];; usleep(500)) {
		read_proc(tid, "stat", line, sizeof(line));
		if (strrchr(line, ')')[2] == state)
			return;
	}
}

static void put(int fd)
{
	MUST(write(fd, "\1\0\0\0\0\0\0", 8) == 8);
}

static void get(int fd)
{
	MUST(read(fd, (char[8]){ 0 }, 8) == 8);
}

/* The victim has to be waiting already, however busy the machine is. */
static void nap(void)
{
	await_state(victim, 'S');
	usleep(STALL_MS * 1000);
}

static void burn(long ms)
{
	struct timespec used;

	do {
		for (volatile int i = 0; i < 100000; i++)
			;
		clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
	} while (used.tv_sec * 1000 + used.tv_nsec / 1000000 < ms);
}

static void start_holder(void (*work)(void))
{
	if (fork())
		return;
	name("holder");
	work();
	_exit(0);
}

static void nap_and_put(void)
{
	nap();
	put(ends[1]);
}

static void *hold_mutex(void *unused)
{
	name("holder");
	pthread_mutex_lock(&lock);
	put(ready[1]);
	usleep(1000);
	nap();
	pthread_mutex_unlock(&lock);
	return NULL;
}

static void on_mutex(void)
{
	pthread_t holder;

	MUST(pthread_create(&holder, NULL, hold_mutex, NULL) == 0);
	get(ready[0]);
	pthread_mutex_lock(&lock);
}

static void on_pipe(void)
{
	start_holder(nap_and_put);
	get(ends[0]);
}

static void burn_and_put(void)
{
	await_state(victim, 'S');
	burn(STALL_MS / 2);
	put(ends[1]);
}

/* This holder computes, for half as long. */
static void on_computing(void)
{
	start_holder(burn_and_put);
	get(ends[0]);
}

static void answer_all(void)
{
	for (long left = number_in(argument); left; left--) {
		get(ready[0]);
		put(ends[1]);
	}
}

/* No stall, but as many short waits as the argument says. */
static void on_chatter(void)
{
	start_holder(answer_all);
	for (long left = number_in(argument); left; left--) {
		put(ready[1]);
		get(ends[0]);
	}
}

static void on_naps(void)
{
	for (long left = number_in(argument); left; left--)
		usleep(1000);
}

static void on_unix(void)
{
	MUST(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
	on_pipe();
}

static void connect_over_loopback(void)
{
	struct sockaddr_in address = { AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	socklen_t size = sizeof(address);
	int server = socket(AF_INET, SOCK_STREAM, 0);

	MUST(bind(server, (void *)&address, size) == 0 && listen(server, 1) == 0);
	MUST(getsockname(server, (void *)&address, &size) == 0);
	ends[0] = socket(AF_INET, SOCK_STREAM, 0);
	MUST(connect(ends[0], (void *)&address, size) == 0);
	ends[1] = accept(server, NULL, NULL);
	dprintf(STDOUT_FILENO, "%s 127.0.0.1:%d\n", argument, ntohs(address.sin_port));
}

static void on_tcp(void)
{
	connect_over_loopback();
	on_pipe();
}

static void on_tcp_poll(void)
{
	connect_over_loopback();
	start_holder(nap_and_put);
	MUST(poll(&(struct pollfd){ ends[0], POLLIN }, 1, -1) == 1);
}

/* For a loopback device that delays its packets. */
static void on_network(void)
{
	connect_over_loopback();
	put(ends[1]);
	get(ends[0]);
}

static void ignore(int number)
{
}

/* A timer's signal disturbs the wait three times. */
static void on_disturbed(void)
{
	struct itimerval timer = { { 0, STALL_MS * 300 }, { 0, STALL_MS * 300 } };
	struct epoll_event event = { EPOLLIN };
	int poller = epoll_create1(0);

	ends[0] = ends[1] = eventfd(0, 0);
	MUST(epoll_ctl(poller, EPOLL_CTL_ADD, ends[0], &event) == 0);
	signal(SIGALRM, ignore);
	start_holder(nap_and_put);
	MUST(setitimer(ITIMER_REAL, &timer, NULL) == 0);
	while (epoll_wait(poller, &event, 1, -1) < 0)
		MUST(errno == EINTR);
}

static void on_timeout(void)
{
	MUST(poll(&(struct pollfd){ ends[0], POLLIN }, 1, STALL_MS) == 0);
}

/* As a resolver whose name server is down. */
static void on_no_answer(void)
{
	connect_over_loopback();
	on_timeout();
}

/* The wait times out again and again, until the holder ends it. */
static void on_retried(void)
{
	start_holder(nap_and_put);
	while (!poll(&(struct pollfd){ ends[0], POLLIN }, 1, STALL_MS / 3 - 5))
		;
}

static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static bool finished;

static void *tick(void *unused)
{
	name("ticker");
	for (int i = 0; i < 2; i++) {
		usleep(STALL_MS * 300);
		pthread_cond_broadcast(&changed);
	}
	return NULL;
}

static void *finish_late(void *unused)
{
	name("holder");
	nap();
	pthread_mutex_lock(&lock);
	finished = true;
	pthread_mutex_unlock(&lock);
	pthread_cond_broadcast(&changed);
	return NULL;
}

static pthread_t start_thread(void *(*work)(void *))
{
	pthread_t thread;

	MUST(pthread_create(&thread, NULL, work, NULL) == 0);
	return thread;
}

/* Another thread signals the same condition, for reasons of its own. */
static void on_condition(void)
{
	start_thread(tick);
	start_thread(finish_late);
	pthread_mutex_lock(&lock);
	while (!finished)
		pthread_cond_wait(&changed, &lock);
}

static void on_joins(void)
{
	pthread_t first = start_thread(tick), last = start_thread(finish_late);

	MUST(pthread_join(first, NULL) == 0 && pthread_join(last, NULL) == 0);
}

static void end_early(void)
{
	name("ticker");
	usleep(STALL_MS * 100);
}

static void end_late(void)
{
	usleep(STALL_MS * 2000);
}

/* As in make -j2: short jobs take turns beside a long one. */
static void on_jobs(void)
{
	start_holder(end_late);
	for (int i = 0; i < 5; i++) {
		start_holder(end_early);
		MUST(wait(NULL) > 0);
	}
	while (wait(NULL) > 0)
		;
}

static void hold_file(void)
{
	MUST(flock(open(argument, O_RDWR | O_CREAT, 0600), LOCK_EX) == 0);
	put(ready[1]);
	usleep(1000);
	nap();
}

static void on_flock(void)
{
	start_holder(hold_file);
	get(ready[0]);
	MUST(flock(open(argument, O_RDWR), LOCK_EX) == 0);
}

static void on_child(void)
{
	start_holder(nap);
	MUST(wait(NULL) > 0);
}

static void let_go_on(void)
{
	await_state(victim, 'T');
	usleep(STALL_MS * 1000);
	kill(victim, SIGCONT);
}

static void on_stop(void)
{
	start_holder(let_go_on);
	raise(SIGSTOP);
}

static void *relay(void *pipes)
{
	name("relay");
	get(((int *)pipes)[2]);
	put(((int *)pipes)[1]);
	return NULL;
}

/* Through as many threads as the argument says. */
static void on_chain(void)
{
	long count = number_in(argument);
	int *pipes = calloc((size_t)count + 1, 2 * sizeof(int));
	pthread_attr_t small;
	pthread_t thread;

	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, 1 << 17);
	for (long i = 0; i <= count; i++)
		pipes[2 * i] = pipes[2 * i + 1] = eventfd(0, 0);
	for (long i = 0; i < count; i++)
		MUST(pthread_create(&thread, &small, relay, pipes + 2 * i) == 0);
	ends[1] = pipes[2 * count];
	start_holder(nap_and_put);
	get(pipes[0]);
	free(pipes);
}

static void read_by_ring(int fd, unsigned count, unsigned flags)
{
	struct io_uring_params setup = { 0 };
	int ring = (int)syscall(SYS_io_uring_setup, 1, &setup);
	char *queue =
		mmap(NULL, BLOCK, PROT_READ | PROT_WRITE, MAP_SHARED, ring, IORING_OFF_SQ_RING);
	struct io_uring_sqe *entry =
		mmap(NULL, BLOCK, PROT_WRITE, MAP_SHARED, ring, IORING_OFF_SQES);

	MUST(ring >= 0 && queue != MAP_FAILED && entry != MAP_FAILED);
	for (unsigned i = 0; i < count; i++) {
		*entry = (struct io_uring_sqe){ IORING_OP_READ, (__u8)flags, .fd = fd,
						.addr = (uintptr_t)block, .len = BLOCK };
		__atomic_store_n((unsigned *)(queue + setup.sq_off.tail), i + 1, __ATOMIC_RELEASE);
		MUST(syscall(SYS_io_uring_enter, ring, 1, 1, IORING_ENTER_GETEVENTS, NULL, 0) == 1);
		__atomic_store_n((unsigned *)(queue + setup.cq_off.head), i + 1, __ATOMIC_RELEASE);
	}
}

static void on_ring_pipe(void)
{
	start_holder(nap_and_put);
	read_by_ring(ends[0], 1, 0);
}

/* The argument of the stalls from here on is a file, on a slow disk. */
static int open_direct(int flags)
{
	int fd = open(argument, flags | O_DIRECT, 0600);

	MUST(fd >= 0);
	return fd;
}

static void on_ring_disk(void)
{
	read_by_ring(open_direct(O_RDONLY), 10, IOSQE_ASYNC);
}

static void on_read(void)
{
	int fd = open_direct(O_RDONLY);

	for (int i = 0; i < 10; i++)
		MUST(pread(fd, block, BLOCK, (off_t)i * BLOCK) == BLOCK);
}

static void on_fault(void)
{
	int fd = open(argument, O_RDONLY);
	volatile char *pages = mmap(NULL, sizeof(block), PROT_READ, MAP_SHARED, fd, 0);

	MUST(pages != MAP_FAILED && madvise((void *)pages, sizeof(block), MADV_RANDOM) == 0);
	for (size_t at = 0; at < sizeof(block); at += sizeof(block) / 8)
		(void)pages[at];
}

/* Only metadata changes, so all that the calls wait for is the journal. */
static void on_commit(void)
{
	int fd = open(argument, O_RDWR | O_CREAT, 0600);

	for (int i = 0; i < 4; i++)
		MUST(fchmod(fd, 0600 | i) == 0 && fsync(fd) == 0);
}

/* To extend a file, a direct write keeps its inode's lock until the data is on the disk. */
static void extend_directly(void)
{
	int fd = open_direct(O_WRONLY | O_CREAT);

	put(ready[1]);
	MUST(write(fd, block, sizeof(block)) > 0);
}

static void on_inode_lock(void)
{
	pid_t holder = fork();

	if (!holder) {
		name("holder");
		extend_directly();
		_exit(0);
	}
	get(ready[0]);
	await_state(holder, 'D');
	MUST(chmod(argument, 0640) == 0);
}

static int write_cached(int megabytes)
{
	int fd = open(argument, O_WRONLY | O_CREAT, 0600);

	for (int i = 0; i < megabytes; i++)
		MUST(write(fd, block, sizeof(block)) > 0);
	return fd;
}

/* A worker does the writing. */
static void on_writeback(void)
{
	MUST(syncfs(write_cached(2)) == 0);
}

static void on_dirtying(void)
{
	write_cached(6);
}

/* These two take milliseconds and megabytes. */
static void on_cpu(void)
{
	burn(number_in(argument));
}

static void on_memory(void)
{
	size_t size = (size_t)number_in(argument) << 20;
	volatile char *memory = mmap(NULL, size, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	for (size_t at = 0; at < size; at += BLOCK)
		memory[at] = 1;
}

static const struct {
	const char *name;
	void (*suffer)(void);
} stalls[] = {
	{ "mutex", on_mutex },
	{ "pipe", on_pipe },
	{ "computing", on_computing },
	{ "chatter", on_chatter },
	{ "naps", on_naps },
	{ "unix", on_unix },
	{ "tcp", on_tcp },
	{ "tcp-poll", on_tcp_poll },
	{ "network", on_network },
	{ "disturbed", on_disturbed },
	{ "timeout", on_timeout },
	{ "no-answer", on_no_answer },
	{ "retried", on_retried },
	{ "condition", on_condition },
	{ "joins", on_joins },
	{ "jobs", on_jobs },
	{ "flock", on_flock },
	{ "child", on_child },
	{ "stop", on_stop },
	{ "chain", on_chain },
	{ "ring-pipe", on_ring_pipe },
	{ "ring-disk", on_ring_disk },
	{ "read", on_read },
	{ "fault", on_fault },
	{ "commit", on_commit },
	{ "inode-lock", on_inode_lock },
	{ "writeback", on_writeback },
	{ "dirtying", on_dirtying },
	{ "cpu", on_cpu },
	{ "memory", on_memory },
};

/* "read.flooded:FILE" is the stall `read`, with a victim called "read.flooded". */
static void plant(char *word)
{
	char *colon = strchr(word, ':');
	size_t length = strcspn(word, ".:");

	argument = colon ? colon + 1 : word;
	if (colon)
		*colon = '\0';
	victim = getpid();
	MUST(pipe(ends) == 0 && pipe(ready) == 0);
	for (size_t i = 0; i < sizeof(stalls) / sizeof(*stalls); i++) {
		if (strlen(stalls[i].name) != length || strncmp(stalls[i].name, word, length) != 0)
			continue;
		name(word);
		stalls[i].suffer();
		name("done");
		while (wait(NULL) > 0 || errno == EINTR)
			;
		_exit(0);
	}
	MUST(!"a known stall");
}

/* The kernel's own count of a victim's times stays readable until it is reaped. */
static void print_schedstat(pid_t pid)
{
	char line[128];

	MUST(waitid(P_PID, (id_t)pid, &(siginfo_t){ 0 }, WEXITED | WNOWAIT) == 0);
	usleep(50000);
	read_proc(pid, "schedstat", line, sizeof(line));
	dprintf(STDOUT_FILENO, "schedstat%d %s", pid, line);
}

int main(int count, char **words)
{
	for (int i = 1, status; i < count; i++) {
		pid_t pid = fork();

		if (!pid)
			plant(words[i]);
		if (!strncmp(words[i], "cpu", 3))
			print_schedstat(pid);
		MUST(wait(&status) > 0 && status == 0);
	}
	return 0;
}
