/* Names error and signal numbers, by the C library's tables and the kernel's private codes. */
#include "event/codes.h"

#include <string.h>

#define FIRST_PRIVATE 512

static const char *const private_errors[] = {
	"ERESTARTSYS",  "ERESTARTNOINTR", "ERESTARTNOHAND", "ENOIOCTLCMD", "ERESTART_RESTARTBLOCK",
	"EPROBE_DEFER", "EOPENSTALE",     "ENOPARAM",       NULL,          "EBADHANDLE",
	"ENOTSYNC",     "EBADCOOKIE",     "ENOTSUPP",       "ETOOSMALL",   "ESERVERFAULT",
	"EBADTYPE",     "EJUKEBOX",       "EIOCBQUEUED",
};

static const char *const signals[] = {
	NULL,        "SIGHUP",  "SIGINT",    "SIGQUIT", "SIGILL",   "SIGTRAP", "SIGABRT", "SIGBUS",
	"SIGFPE",    "SIGKILL", "SIGUSR1",   "SIGSEGV", "SIGUSR2",  "SIGPIPE", "SIGALRM", "SIGTERM",
	"SIGSTKFLT", "SIGCHLD", "SIGCONT",   "SIGSTOP", "SIGTSTP",  "SIGTTIN", "SIGTTOU", "SIGURG",
	"SIGXCPU",   "SIGXFSZ", "SIGVTALRM", "SIGPROF", "SIGWINCH", "SIGIO",   "SIGPWR",  "SIGSYS",
};

const char *errno_name(int64_t number)
{
	if (number <= 0 || number >= FIRST_PRIVATE + (int64_t)ARRAY_COUNT(private_errors))
		return NULL;
	return number < FIRST_PRIVATE ? strerrorname_np((int)number)
				      : private_errors[number - FIRST_PRIVATE];
}

const char *signal_name(int64_t number)
{
	return number > 0 && number < (int64_t)ARRAY_COUNT(signals) ? signals[number] : NULL;
}

static int number_of(const char *name, const char *(*name_of)(int64_t))
{
	for (int number = 1; number < 2 * FIRST_PRIVATE; number++)
		if (name_of(number) && !strcmp(name_of(number), name))
			return number;
	return 0;
}

int errno_number(const char *name)
{
	return number_of(name, errno_name);
}

int signal_number(const char *name)
{
	return number_of(name, signal_name);
}
