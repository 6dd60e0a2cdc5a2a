/*
 * Threads that wait for each other in known ways, and are named for it. Prints its port and the
 * address of the mutex that "ab" wants, when all locks are taken. It ends with its parent.
 */
#include <arpa/inet.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <time.h>
#include <unistd.h>

#include "workload.h"

static pthread_mutex_t plain[2], timed[2], inheriting, robust, orphan;
static pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;
static pthread_barrier_t taken;
static pthread_t threads[32];
static int tcp, local;

static const char *const roles[] = { "holder",   "ab",        "ba",     "behind", "timed-ab",
				     "timed-ba", "pi",        "robust", "reader", "orphaned",
				     "joiner",   "own-futex", "fifo",   "pipe",   "tcp",
				     "unix",     "posix",     "ofd" };

#define ROLES (sizeof(roles) / sizeof(roles[0]))
#define IS(name) (!strcmp(role, name))

static void lock_byte(const char *path, int command, off_t byte)
{
	struct flock range = { .l_type = F_WRLCK, .l_start = byte, .l_len = 1 };

	MUST(fcntl(open(path, O_RDWR | O_CREAT, 0600), command, &range) >= 0);
}

static void take_first(const char *role)
{
	if (IS("holder")) {
		pthread_mutex_lock(&inheriting);
		pthread_mutex_lock(&robust);
		pthread_rwlock_wrlock(&rwlock);
	} else if (IS("ab") || IS("ba")) {
		pthread_mutex_lock(&plain[IS("ba")]);
	} else if (IS("timed-ab") || IS("timed-ba")) {
		pthread_mutex_lock(&timed[IS("timed-ba")]);
	}
}

static void wait_for_lock(const char *role)
{
	/* A word of the program's own, which has the value of a contended mutex. */
	static int words[5] = { 2, 0, 0, 1, 0 };
	struct timespec later = { time(NULL) + 3600 };

	if (IS("ab") || IS("ba") || IS("behind"))
		pthread_mutex_lock(&plain[IS("ab")]);
	else if (IS("timed-ab") || IS("timed-ba"))
		pthread_mutex_timedlock(&timed[IS("timed-ab")], &later);
	else if (IS("pi"))
		pthread_mutex_lock(&inheriting);
	else if (IS("robust"))
		pthread_mutex_lock(&robust);
	else if (IS("reader"))
		pthread_rwlock_rdlock(&rwlock);
	else if (IS("orphaned"))
		pthread_mutex_lock(&orphan);
	else if (IS("joiner"))
		pthread_join(threads[0], NULL);
	else if (IS("own-futex"))
		syscall(SYS_futex, words, FUTEX_WAIT_PRIVATE, 2, NULL);
	else if (IS("posix"))
		lock_byte("ranges", F_SETLKW, 1);
	else if (IS("ofd"))
		lock_byte("ranges", F_OFD_SETLKW, 2);
}

static void *play(void *data)
{
	const char *role = data;
	int ends[2];
	char byte;

	prctl(PR_SET_NAME, role);
	take_first(role);
	pthread_barrier_wait(&taken);
	wait_for_lock(role);
	if (IS("fifo"))
		MUST(open("fifo", O_RDONLY) >= 0);
	if (IS("pipe") && pipe(ends) == 0)
		MUST(read(ends[0], &byte, 1) >= 0);
	if (IS("tcp"))
		MUST(recv(tcp, &byte, 1, 0) >= 0);
	if (IS("unix"))
		poll(&(struct pollfd){ local, POLLIN }, 1, -1);
	pause();
	return NULL;
}

static void *abandon_mutex(void *unused)
{
	pthread_mutex_lock(&orphan);
	return NULL;
}

/* A child that holds one lock on a file. */
static void start_holder(const char *role)
{
	int ends[2];
	char byte;

	MUST(pipe(ends) >= 0);
	if (fork()) {
		close(ends[1]);
		MUST(read(ends[0], &byte, 1) >= 0);
		return;
	}
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	prctl(PR_SET_NAME, role);
	if (IS("has-flock"))
		MUST(flock(open("whole", O_RDWR | O_CREAT, 0600), LOCK_EX) >= 0);
	else
		lock_byte("ranges", IS("has-posix") ? F_SETLK : F_OFD_SETLK,
			  IS("has-posix") ? 1 : 2);
	close(ends[1]);
	pause();
	exit(0);
}

static int connect_to_self(struct sockaddr *address, socklen_t size)
{
	int server = socket(address->sa_family, SOCK_STREAM, 0);
	int client = socket(address->sa_family, SOCK_STREAM, 0);

	MUST(bind(server, address, size) >= 0);
	MUST(listen(server, 1) >= 0);
	MUST(getsockname(server, address, &size) >= 0);
	MUST(connect(client, address, size) >= 0);
	MUST(accept(server, NULL, NULL) >= 0);
	return client;
}

int main(void)
{
	struct sockaddr_in loopback = { AF_INET, 0, { htonl(INADDR_LOOPBACK) } };
	struct sockaddr_un name = { AF_UNIX };
	pthread_mutexattr_t inherits, survives;

	prctl(PR_SET_PDEATHSIG, SIGKILL);
	start_holder("has-flock");
	start_holder("has-posix");
	start_holder("has-ofd");
	snprintf(name.sun_path, sizeof(name.sun_path), "socket-%d", getpid());
	tcp = connect_to_self((void *)&loopback, sizeof(loopback));
	local = connect_to_self((void *)&name, sizeof(name));
	MUST(mkfifo("fifo", 0600) >= 0);
	pthread_mutexattr_init(&inherits);
	pthread_mutexattr_setprotocol(&inherits, PTHREAD_PRIO_INHERIT);
	pthread_mutex_init(&inheriting, &inherits);
	pthread_mutexattr_init(&survives);
	pthread_mutexattr_setrobust(&survives, PTHREAD_MUTEX_ROBUST);
	pthread_mutex_init(&robust, &survives);
	pthread_create(threads, NULL, abandon_mutex, NULL);
	pthread_join(threads[0], NULL);
	pthread_barrier_init(&taken, NULL, ROLES + 1);
	for (size_t i = 0; i < ROLES; i++)
		pthread_create(&threads[i], NULL, play, (void *)roles[i]);
	pthread_barrier_wait(&taken);
	printf("%d %p\n", ntohs(loopback.sin_port), (void *)&plain[1]);
	fflush(stdout);
	return flock(open("whole", O_RDWR), LOCK_EX);
}
