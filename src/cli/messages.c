/* Prints messages and progress. */
#include "cli/messages.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include "base/escape.h"
#include "base/units.h"
#include "cli/command.h"

#define PROGRESS_PERIOD_NS (200 * NS_PER_MS)

/* There is one stderr, so this state is the process's. */
static const char *program = "ktrail";
static bool progress_shown;
static int64_t progress_next_ns;

void message_set_program(const char *name)
{
	program = name;
}

PRINTF_LIKE(1, 0) static void print_line(const char *format, va_list args, const char *ending)
{
	AUTO_VALUE(buffer_free) struct buffer line = { 0 };
	char text[4096];

	vsnprintf(text, sizeof(text), format, args);
	buffer_printf(&line, "%s%s: ", progress_shown ? "\r\033[K" : "", program);
	escape_text(&line, text, strlen(text));
	buffer_add_string(&line, ending);
	fwrite(line.data, 1, line.size, stderr);
}

void message(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	print_line(format, args, "\n");
	va_end(args);
	progress_shown = false;
}

void message_warning(const char *text)
{
	message("warning: %s", text);
}

int message_error(const struct error *err)
{
	if (err->code == EPIPE)
		return STATUS_DONE;
	message("%s", err->text);
	return err->usage ? STATUS_USAGE : STATUS_FAILED;
}

bool progress_due(void)
{
	int64_t now = monotonic_ns();
	bool first = !progress_next_ns;

	if (now < progress_next_ns)
		return false;
	progress_next_ns = now + PROGRESS_PERIOD_NS;
	return !first && isatty(STDERR_FILENO);
}

void progress_show(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	print_line(format, args, "\r");
	va_end(args);
	progress_shown = true;
}

void progress_clear(void)
{
	if (progress_shown)
		fputs("\r\033[K", stderr);
	progress_shown = false;
}
