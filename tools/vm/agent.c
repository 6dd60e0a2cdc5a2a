/*
 * Process 1 of a guest: runs the host's commands, one at a time, over a virtio serial port.
 *
 * A frame is a kind, a 32-bit length and that many bytes. The host sends 'c' with strings that each
 * end in NUL: the folder, the environment, an empty string and the arguments. The agent sends 'r'
 * once it is ready, and for each command '1' and '2' with its output, then 'x' with its status.
 */
#define _GNU_SOURCE
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <poll.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

struct header {
	uint32_t kind;
	uint32_t length;
};

/* The port appears some time after its driver has loaded. */
static int open_port(void)
{
	glob_t found;

	while (glob("/dev/vport*", 0, NULL, &found))
		usleep(10000);
	int port = open(found.gl_pathv[0], O_RDWR | O_CLOEXEC);
	if (port < 0)
		err(1, "opening the port");
	globfree(&found);
	return port;
}

static void receive(int port, void *into, size_t length)
{
	for (size_t done = 0; done < length;) {
		ssize_t got = read(port, (char *)into + done, length - done);

		if (got <= 0)
			err(1, "reading the port");
		done += got;
	}
}

static void transmit(int port, const void *from, size_t length)
{
	for (size_t done = 0; done < length;) {
		ssize_t put = write(port, (const char *)from + done, length - done);

		if (put < 0)
			err(1, "writing the port");
		done += put;
	}
}

static void send_frame(int port, char kind, const void *body, size_t length)
{
	transmit(port, &(struct header){ kind, length }, sizeof(struct header));
	transmit(port, body, length);
}

static _Noreturn void execute(char *request, size_t length, int out, int errors)
{
	char **argv = calloc(length, sizeof(*argv));
	char *next = strchr(request, 0) + 1;

	setsid();
	dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), 0);
	dup2(out, 1);
	dup2(errors, 2);
	if (!argv || chdir(request))
		err(125, "%s", request);
	clearenv();
	for (; *next; next = strchr(next, 0) + 1)
		putenv(next);
	next++;
	for (size_t count = 0; next < request + length; next = strchr(next, 0) + 1)
		argv[count++] = next;
	execvp(argv[0], argv);
	err(errno == ENOENT ? 127 : 126, "%s", argv[0]);
}

/* Sends what the pipe holds now, without waiting for more. */
static void forward(int port, char kind, int pipe)
{
	static char bytes[1 << 16];
	int waiting = 0;

	ioctl(pipe, FIONREAD, &waiting);
	while (waiting > 0) {
		ssize_t got = read(pipe, bytes, sizeof(bytes));

		if (got <= 0)
			return;
		send_frame(port, kind, bytes, got);
		waiting -= got;
	}
}

/* Orphans are reaped on the way, as process 1 must. Returns whether `child` has ended. */
static int reap(pid_t child, int *status)
{
	for (pid_t ended; (ended = waitpid(-1, status, WNOHANG)) > 0;)
		if (ended == child)
			return 1;
	return 0;
}

static void serve(int port, char *request, size_t length)
{
	int out[2], errors[2], status, ended;

	if (pipe2(out, O_CLOEXEC) || pipe2(errors, O_CLOEXEC))
		err(1, "pipe");
	pid_t child = fork();
	if (child < 0)
		err(1, "fork");
	if (!child)
		execute(request, length, out[1], errors[1]);

	int pidfd = syscall(SYS_pidfd_open, child, 0);
	struct pollfd watched[] = { { out[0], POLLIN, 0 },
				    { errors[0], POLLIN, 0 },
				    { pidfd, POLLIN, 0 } };
	do {
		poll(watched, 3, 200);
		ended = reap(child, &status);
		forward(port, '1', out[0]);
		forward(port, '2', errors[0]);
	} while (!ended);
	kill(-child, SIGKILL);

	int opened[] = { out[0], out[1], errors[0], errors[1], pidfd };
	for (size_t i = 0; i < sizeof(opened) / sizeof(*opened); i++)
		close(opened[i]);
	uint8_t code = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
	send_frame(port, 'x', &code, 1);
}

int main(void)
{
	int port = open_port();

	/* Writing waits for the host's end to be open; reading before that would fail. */
	send_frame(port, 'r', NULL, 0);
	for (;;) {
		struct header header;

		receive(port, &header, sizeof(header));
		char *request = malloc(header.length);
		if (!request)
			err(1, "malloc");
		receive(port, request, header.length);
		serve(port, request, header.length);
		free(request);
	}
}
