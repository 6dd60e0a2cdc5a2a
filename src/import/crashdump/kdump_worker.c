/* The child answers one request at a time over a socket. If it dies on a page, another follows. */
#include "import/crashdump/kdump_worker.h"

#include <errno.h>
#include <libkdumpfile/kdumpfile.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/library.h"
#include "base/memory.h"

/* Of CPU time, so that a slow disk does not count. Opening a dump of terabytes takes the most. */
#define REQUEST_SECONDS_MAX 20
#define RESTARTS_MAX 16

/* Loaded late: with the C++ runtime that it brings along, it takes a millisecond to link. */
#define FUNCTIONS(X)                                                                               \
	X(kdump_new)                                                                               \
	X(kdump_open_fdset)                                                                        \
	X(kdump_get_err)                                                                           \
	X(kdump_get_attr)                                                                          \
	X(kdump_set_attr)                                                                          \
	X(kdump_read)                                                                              \
	X(kdump_blob_pin)                                                                          \
	X(kdump_blob_size)

struct request {
	enum {
		ASK_OPEN,
		ASK_TRANSLATE,
		ASK_READ
	} kind;
	uint32_t size;
	uint64_t address;
};

/* It is sent with only as much of the union as the answer takes. */
struct reply {
	uint8_t failed;
	union {
		char reason[256];
		struct kdump_facts facts;
		uint8_t page[KDUMP_PAGE];
	};
};

struct kdump_worker {
	struct {
		FUNCTIONS(LIBRARY_MEMBER)
	} call;
	kdump_ctx_t *kdump; /* in the child */
	int fd, socket;
	pid_t child; /* or 0 */
	bool translates;
	unsigned restarts;
	struct kdump_facts facts;
	struct reply reply;
};

static kdump_attr_value_t attribute(const struct kdump_worker *self, const char *key,
				    kdump_attr_type_t type)
{
	kdump_attr_t found;

	if (self->call.kdump_get_attr(self->kdump, key, &found) != KDUMP_OK || found.type != type)
		return (kdump_attr_value_t){ 0 };
	return found.val;
}

static kdump_status open_dump(struct kdump_worker *self, struct kdump_facts *facts)
{
	/* A mapping would count as ktrail's memory, and fault where the file is cut. */
	static const kdump_attr_t never = { KDUMP_NUMBER, { .number = KDUMP_MMAP_NEVER } };

	self->call.kdump_set_attr(self->kdump, KDUMP_ATTR_FILE_MMAP_POLICY, &never);
	kdump_status status = self->call.kdump_open_fdset(self->kdump, 1, &self->fd);

	if (status != KDUMP_OK)
		return status;
	kdump_blob_t *note = attribute(self, "linux.vmcoreinfo.raw", KDUMP_BLOB).blob;
	const char *machine = attribute(self, KDUMP_ATTR_ARCH_NAME, KDUMP_STRING).string;

	memset(facts, 0, sizeof(*facts));
	snprintf(facts->machine, sizeof(facts->machine), "%s", machine ? machine : "");
	facts->big_endian =
		attribute(self, KDUMP_ATTR_BYTE_ORDER, KDUMP_NUMBER).number == KDUMP_BIG_ENDIAN;
	facts->long_size = (uint8_t)attribute(self, KDUMP_ATTR_PTR_SIZE, KDUMP_NUMBER).number;
	if (note && self->call.kdump_blob_size(note))
		memcpy(facts->vmcoreinfo, self->call.kdump_blob_pin(note),
		       MIN(self->call.kdump_blob_size(note), KDUMP_NOTE_MAX));
	return KDUMP_OK;
}

/* Fills in the reply, and returns how much of its union is in use. */
static size_t answer(struct kdump_worker *self, const struct request *request)
{
	static const kdump_attr_t is_linux = { KDUMP_STRING, { .string = "linux" } };
	struct reply *reply = &self->reply;
	size_t size = request->size;
	kdump_status status;

	if (request->kind == ASK_OPEN) {
		status = open_dump(self, &reply->facts);
	} else if (request->kind == ASK_TRANSLATE) {
		status = self->call.kdump_set_attr(self->kdump, KDUMP_ATTR_OSTYPE, &is_linux);
		self->translates = true;
	} else {
		status = self->call.kdump_read(self->kdump,
					       self->translates ? KDUMP_KVADDR : KDUMP_MACHPHYSADDR,
					       request->address, reply->page, &size);
	}
	reply->failed = status != KDUMP_OK;
	if (!reply->failed)
		return request->size;
	const char *reason = self->call.kdump_get_err(self->kdump);

	snprintf(reply->reason, sizeof(reply->reason), "%s",
		 reason ? reason : "no reason is given");
	return sizeof(reply->reason);
}

/* Ctrl-C is the parent's business, and a fault must leave neither a report nor a core file. */
static void die_quietly(void)
{
	static const int fatal[] = { SIGSEGV, SIGBUS, SIGFPE, SIGABRT, SIGPROF };
	sigset_t held;

	sigfillset(&held);
	for (size_t i = 0; i < ARRAY_COUNT(fatal); i++) {
		signal(fatal[i], SIG_DFL);
		sigdelset(&held, fatal[i]);
	}
	sigprocmask(SIG_SETMASK, &held, NULL);
	setrlimit(RLIMIT_CORE, &(struct rlimit){ 0 });
}

static _Noreturn void serve(struct kdump_worker *self, int socket)
{
	static const struct itimerval allowance = { .it_value.tv_sec = REQUEST_SECONDS_MAX };
	struct request request;

	die_quietly();
	self->kdump = self->call.kdump_new();
	while (self->kdump && recv(socket, &request, sizeof(request), 0) == sizeof(request)) {
		setitimer(ITIMER_PROF, &allowance, NULL);
		send(socket, &self->reply, offsetof(struct reply, page) + answer(self, &request),
		     MSG_NOSIGNAL);
	}
	_exit(0);
}

static void end_child(struct kdump_worker *self)
{
	if (!self->child)
		return;
	close(self->socket);
	kill(self->child, SIGKILL);
	while (waitpid(self->child, NULL, 0) < 0 && errno == EINTR)
		continue;
	self->child = 0;
}

static int ask(struct kdump_worker *self, struct request request, struct error *err)
{
	struct reply *reply = &self->reply;
	ssize_t size;

	send(self->socket, &request, sizeof(request), MSG_NOSIGNAL);
	while ((size = recv(self->socket, reply, sizeof(*reply), 0)) < 0 && errno == EINTR)
		continue;
	if (size > 0 && reply->failed)
		return error_set(err, "%.*s", (int)sizeof(reply->reason), reply->reason);
	if (size == (ssize_t)(offsetof(struct reply, page) + request.size))
		return 0;
	end_child(self);
	return error_set(err, "libkdumpfile crashes or hangs on it");
}

static int start_child(struct kdump_worker *self, struct error *err)
{
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
		return error_errno(err, "cannot make a socket");
	pid_t child = fork();

	if (child < 0)
		error_errno(err, "cannot start a process");
	if (child <= 0)
		close(ends[0]);
	if (!child)
		serve(self, ends[1]);
	close(ends[1]);
	if (child < 0)
		return -1;
	self->child = child;
	self->socket = ends[0];
	if (ask(self, (struct request){ ASK_OPEN, sizeof(struct kdump_facts) }, err) < 0)
		return error_wrap(err, "the dump's header is damaged or cut short");
	return self->translates ? kdump_worker_translate(self, err) : 0;
}

struct kdump_worker *kdump_worker_open(int fd, struct error *err)
{
	AUTO(kdump_worker_close) struct kdump_worker *self = NEW(struct kdump_worker);
	struct kdump_facts *facts = &self->facts;

	self->fd = fd;
	if (library_load("libkdumpfile.so.10", "libkdumpfile10", FUNCTIONS(LIBRARY_NAME),
			 &self->call, err) < 0 ||
	    start_child(self, err) < 0)
		return NULL;
	*facts = self->reply.facts;
	facts->machine[sizeof(facts->machine) - 1] = '\0';
	facts->vmcoreinfo[sizeof(facts->vmcoreinfo) - 1] = '\0';
	return TAKE(self);
}

void kdump_worker_close(struct kdump_worker *worker)
{
	end_child(worker);
	free(worker);
}

const struct kdump_facts *kdump_worker_facts(const struct kdump_worker *worker)
{
	return &worker->facts;
}

int kdump_worker_translate(struct kdump_worker *worker, struct error *err)
{
	worker->translates = true;
	if (ask(worker, (struct request){ ASK_TRANSLATE }, err) < 0)
		return error_wrap(err, "cannot translate its addresses");
	return 0;
}

bool kdump_worker_read(struct kdump_worker *worker, uint64_t address, void *to, size_t size)
{
	struct error ignored;

	if (!worker->child && worker->restarts < RESTARTS_MAX) {
		worker->restarts++;
		start_child(worker, &ignored);
	}
	if (!worker->child || size > KDUMP_PAGE ||
	    ask(worker, (struct request){ ASK_READ, (uint32_t)size, address }, &ignored) < 0)
		return false;
	memcpy(to, worker->reply.page, size);
	return true;
}
