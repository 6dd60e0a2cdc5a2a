/* The ftrace engine's part of `ktrail doctor`. */
#include "capture/ftrace/examine.h"

#include <fcntl.h>
#include <unistd.h>

#include "capture/ftrace/hooks.h"
#include "capture/ftrace/probes.h"

#define TEXT_OF(number) #number
#define NUMBER_TEXT(macro) TEXT_OF(macro)

int tracefs_available(struct error *err)
{
	AUTO_VALUE(close_fd) int root = tracefs_open(err);

	if (root < 0)
		return -1;
	if (faccessat(root, "instances", W_OK, AT_EACCESS) == 0)
		return 0;
	error_errno(err, "cannot make a trace instance");
	return error_append(err, "%s", geteuid() ? " (run as root)" : "");
}

static struct capture_check check_functions(bool works, const char *why_not)
{
	struct capture_check check = { "functions", works, why_not };

	if (works)
		check.detail = "kernel functions, with -f and ktracer";
	else if (!functions_switched_off())
		check.remedy = "boot a kernel that has CONFIG_DYNAMIC_FTRACE, without lockdown";
	return check;
}

static struct capture_check check_arguments(int root, bool functions_work)
{
	struct capture_check check = { "arguments", functions_work && probes_have_kprobes(root) };

	if (!functions_work) {
		check.detail = "--args and --returns need function tracing";
	} else if (!check.works) {
		check.detail = "no kprobe events, so no --args or --returns";
		check.remedy = "use a kernel with CONFIG_KPROBE_EVENTS";
	} else if (probes_have_fprobes(root)) {
		check.detail =
			"--args and --returns, for any number of functions that globs describe";
	} else {
		check.detail = "--args and --returns, for up to " NUMBER_TEXT(
			KPROBED_FUNCTIONS_MAX) " functions";
	}
	return check;
}

/* A hidden address reads as zeros. The first lines may be offsets, which are small anyway. */
static bool addresses_are_shown(void)
{
	AUTO_VALUE(close_fd) int fd = open("/proc/kallsyms", O_RDONLY | O_CLOEXEC);
	char text[4096] = "";

	if (fd < 0 || read(fd, text, sizeof(text) - 1) <= 0)
		return false;
	for (char *rest = text, *line; (line = next_line(&rest));)
		if (strtoull(line, NULL, 16))
			return true;
	return false;
}

void tracefs_examine(capture_check_fn *report, void *context)
{
	struct error err;

	if (tracefs_available(&err) < 0) {
		report(context, &(struct capture_check){ "tracepoints", false, err.text });
		report(context,
		       &(struct capture_check){ "functions", false, "they need tracefs too" });
		return;
	}
	report(context, &(struct capture_check){ "tracepoints", true,
						 "any tracepoint, with -e system:name" });
	AUTO_VALUE(close_fd) int root = tracefs_open(&err);
	bool functions = root >= 0 && functions_check(root, &err) == 0;
	bool shown = addresses_are_shown();
	struct capture_check tracing = check_functions(functions, err.text);
	struct capture_check arguments = check_arguments(root, functions);

	report(context, &tracing);
	report(context, &arguments);
	report(context,
	       &(struct capture_check){
		       "symbols", shown,
		       shown ? "names for kernel addresses"
			     : "the kernel hides its addresses, so functions and stacks show "
			       "numbers",
		       shown ? NULL
			     : "run as root, with the sysctl kernel.kptr_restrict below 2" });
}
