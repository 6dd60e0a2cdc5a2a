/*
 * Starts the traced command. The program is looked up beforehand, so that a missing one is found
 * before anything is traced or written, and the trace does not begin with a search of the PATH.
 */
#include "capture/launch.h"

#include <errno.h>
#include <grp.h>
#include <pwd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/units.h"

#define GRACE_STEPS 200
#define GRACE_STEP_US 10000

static int cannot_run(struct launch *launch, int code, struct error *err)
{
	launch->status = code == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN;
	if (code == ENOENT && !strchr(launch->name, '/'))
		return error_set(err, "%s: command not found", launch->name);
	return error_set(err, "cannot run %s: %s", launch->name, strerror(code));
}

/* 0, or why the file cannot be run. */
static int runnable(const char *path)
{
	struct stat status;

	if (stat(path, &status) < 0 || access(path, X_OK) < 0)
		return errno;
	return S_ISREG(status.st_mode) ? 0 : EACCES;
}

static char *find_program(const char *name, int *code)
{
	const char *folders = getenv("PATH");

	if (strchr(name, '/'))
		return (*code = runnable(name)) ? NULL : memory_copy_string(name);
	*code = ENOENT;
	for (const char *at = folders ? folders : "/usr/bin:/bin"; *name; at++) {
		int length = (int)strcspn(at, ":");
		AUTO(free)
		char *path = memory_format("%.*s/%s", MAX(length, 1), length ? at : ".", name);
		int problem = runnable(path);

		if (!problem)
			return TAKE(path);
		if (problem == EACCES && access(path, F_OK) == 0)
			*code = EACCES;
		at += length;
		if (!*at)
			break;
	}
	return NULL;
}

static const struct passwd *find_user(const char *name)
{
	const struct passwd *user = getpwnam(name);
	uint64_t uid;

	return user || !parse_uint(name, &uid) || uid >= UINT32_MAX ? user : getpwuid((uid_t)uid);
}

static int become(const struct passwd *user)
{
	if (user->pw_uid != geteuid() && (initgroups(user->pw_name, user->pw_gid) < 0 ||
					  setgid(user->pw_gid) < 0 || setuid(user->pw_uid) < 0))
		return -1;
	return setenv("HOME", user->pw_dir, 1) | setenv("USER", user->pw_name, 1) |
	       setenv("LOGNAME", user->pw_name, 1);
}

/* It first reports how its set-up went, and reports again only if exec fails. */
static _Noreturn void run_child(int gate, const char *path, const struct passwd *user,
				const struct capture_request *request)
{
	int code = user && become(user) < 0 ? errno : 0;
	char go;

	if (request->stdout_is_taken)
		dup2(2, 1);
	if (write(gate, &code, sizeof(code)) < 0 || code || read(gate, &go, 1) != 1)
		_exit(STATUS_CANNOT_RUN);
	execvp(path, request->command);
	code = errno;
	_exit(write(gate, &code, sizeof(code)) < 0 || code != ENOENT ? STATUS_CANNOT_RUN
								     : STATUS_NOT_FOUND);
}

static int hear(int gate)
{
	int code = 0;

	while (read(gate, &code, sizeof(code)) < 0 && errno == EINTR)
		continue;
	return code;
}

int launch_prepare(struct launch *launch, const struct capture_request *request, struct error *err)
{
	int code, gates[2];
	AUTO(free) char *path = find_program(launch->name = request->command[0], &code);
	const struct passwd *user = request->user ? find_user(request->user) : NULL;

	if (!path)
		return cannot_run(launch, code, err);
	if (request->user && !user)
		return error_usage(err, "--user: there is no user '%s'", request->user);
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, gates) < 0)
		return error_errno(err, "cannot start %s", launch->name);
	/* With SIGCHLD ignored, the kernel would throw the command's status away. */
	sighandler_t inherited = signal(SIGCHLD, SIG_DFL);
	pid_t pid = fork();

	if (!pid) {
		signal(SIGCHLD, inherited);
		close(gates[0]);
		run_child(gates[1], path, user, request);
	}
	if (pid < 0)
		error_errno(err, "cannot start %s", launch->name);
	close(gates[1]);
	launch->gate = gates[0];
	launch->pid = MAX(pid, 0);
	if (pid > 0 && (code = hear(launch->gate)))
		return error_set(err, "cannot become the user %s: %s", request->user,
				 strerror(code));
	return pid < 0 ? -1 : 0;
}

int launch_release(struct launch *launch, struct error *err)
{
	int code = send(launch->gate, "", 1, MSG_NOSIGNAL) == 1 ? hear(launch->gate) : 0;

	close(launch->gate);
	launch->gate = -1;
	if (!code)
		return 0;
	launch_end(launch);
	return cannot_run(launch, code, err);
}

bool launch_ended(struct launch *launch)
{
	int status = 0;

	if (launch->pid && !waitpid(launch->pid, &status, WNOHANG))
		return false;
	if (launch->pid)
		launch->status = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
	launch->pid = 0;
	return true;
}

/* One that is stuck in the kernel, as on a hung disk, is left behind rather than waited for. */
void launch_end(struct launch *launch)
{
	static const int signals[] = { SIGTERM, SIGKILL };
	bool never_ran = launch->gate >= 0;

	if (never_ran)
		close(launch->gate);
	launch->gate = -1;
	for (size_t i = 0; i < ARRAY_COUNT(signals) && !launch_ended(launch); i++) {
		kill(launch->pid, signals[i]);
		for (int step = 0; step < GRACE_STEPS && !launch_ended(launch); step++)
			usleep(GRACE_STEP_US);
	}
	launch->pid = 0;
	if (never_ran)
		launch->status = -1;
}
