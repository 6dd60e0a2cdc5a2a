/* Finds out how the kernel guards its tracepoints, and whether it preempts kernel code at all. */
#include "capture/bpf/preemption.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/textfile.h"
#include "capture/ftrace/files.h"

#define LOG_LINES_MAX 1000

/* A kernel that lacks the mode which it is asked for says so, early in its log. */
static bool mode_was_refused(void)
{
	AUTO_VALUE(close_fd) int log = open("/dev/kmsg", O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	char line[2048];

	for (int i = 0; log >= 0 && i < LOG_LINES_MAX; i++) {
		ssize_t size = read(log, line, sizeof(line) - 1);

		if (size < 0 && errno != EPIPE)
			break;
		line[MAX(size, 0)] = '\0';
		if (strstr(line, ";Dynamic Preempt: "))
			return !strstr(line, "Preempt: none") &&
			       !strstr(line, "Preempt: voluntary");
	}
	return false;
}

static bool kernel_code_is_preempted(void)
{
	AUTO_VALUE(buffer_free) struct buffer parameters = { 0 };
	struct utsname kernel;
	struct error ignored;

	if (uname(&kernel) < 0 || !strstr(kernel.version, "PREEMPT"))
		return false;
	if (!strstr(kernel.version, "PREEMPT_DYNAMIC") ||
	    textfile_read(AT_FDCWD, "/proc/cmdline", &parameters, &ignored) < 0)
		return true;
	if (strstr(parameters.data, "preempt=none") || strstr(parameters.data, "preempt=voluntary"))
		return mode_was_refused();
	return true;
}

/* Tracepoints that leave preemption on take an SRCU lock instead, by a guard of this type. */
bool programs_can_be_preempted(const struct btf *kernel)
{
	return btf__find_by_name_kind(kernel, "class_srcu_fast_notrace_t", BTF_KIND_TYPEDEF) > 0 &&
	       kernel_code_is_preempted();
}
