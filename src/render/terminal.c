/* The terminal's modes, the signals that must undo them, and the output that is held back. */
#include "render/terminal.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <termios.h>
#include <unistd.h>

#include "base/escape.h"

/* The alternate screen, no cursor, no wrapping; and the reverse. */
#define ENTER "\033[?1049h\033[?25l\033[?7l"
#define LEAVE "\033[0m\033[?7h\033[?25h\033[?1049l"
#define KEPT_BYTES_MAX (1 << 20)

static const int signals[] = { SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGTSTP };

/* Static because signal handlers need it. */
static struct {
	bool open;
	int keys, kept;
	int taken[2];    /* the caller's output and messages, which now lead to `kept` */
	int terminal[2]; /* copies of them as they were; -1 for one that is no terminal */
	struct termios modes;
	struct sigaction previous[NSIG];
	volatile sig_atomic_t entered, cleared;
} screen;

static void write_all(int fd, const char *data, size_t size)
{
	while (size) {
		ssize_t done = write(fd, data, size);

		if (done < 0 && errno != EINTR)
			return;
		data += MAX(done, 0);
		size -= (size_t)MAX(done, 0);
	}
}

static void enter(void)
{
	struct termios modes = screen.modes;

	modes.c_lflag &= ~(tcflag_t)(ICANON | ECHO);
	modes.c_cc[VMIN] = 1;
	modes.c_cc[VTIME] = 0;
	tcsetattr(screen.keys, TCSANOW, &modes);
	screen.entered = screen.cleared = true;
	write_all(screen.terminal[0], ENTER, strlen(ENTER));
}

static void leave(void)
{
	if (!screen.entered)
		return;
	screen.entered = false;
	write_all(screen.terminal[0], LEAVE, strlen(LEAVE));
	tcsetattr(screen.keys, TCSANOW, &screen.modes);
}

/* Gives the terminal back at once, since ending a capture may take a while, or be cut short. */
static void on_signal(int number)
{
	int saved_errno = errno;
	bool was_entered = screen.entered;
	struct sigaction ours;

	leave();
	sigaction(number, &screen.previous[number], &ours);
	raise(number);
	if (number == SIGTSTP) {
		sigaction(number, &ours, NULL);
		if (was_entered)
			enter();
	}
	errno = saved_errno;
}

static void catch_signals(void)
{
	const struct sigaction action = { .sa_handler = on_signal, .sa_flags = SA_NODEFER };

	for (size_t i = 0; i < ARRAY_COUNT(signals); i++) {
		sigaction(signals[i], NULL, &screen.previous[signals[i]]);
		if (screen.previous[signals[i]].sa_handler != SIG_IGN)
			sigaction(signals[i], &action, NULL);
	}
}

/* So that no handler leaves the screen in the middle of a drawing. Returns the old mask. */
static sigset_t hold_signals(void)
{
	sigset_t held, old;

	sigemptyset(&held);
	for (size_t i = 0; i < ARRAY_COUNT(signals); i++)
		sigaddset(&held, signals[i]);
	pthread_sigmask(SIG_BLOCK, &held, &old);
	return old;
}

bool screen_available(int output)
{
	const char *kind = getenv("TERM");

	return kind && *kind && strcmp(kind, "dumb") != 0 && tcgetpgrp(output) == getpgrp();
}

int screen_open(int output, int messages, struct error *err)
{
	screen.keys = open("/dev/tty", O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	if (screen.keys < 0)
		return error_errno(err, "opening the terminal (pipe the output for plain tables)");
	screen.kept = memfd_create("ktrail-output", MFD_CLOEXEC);
	if (screen.kept < 0 || tcgetattr(screen.keys, &screen.modes) < 0) {
		error_errno(err, "taking over the terminal (pipe the output for plain tables)");
		close(screen.keys);
		return -1;
	}
	fcntl(screen.kept, F_SETFL, O_APPEND);
	screen.taken[0] = output;
	screen.taken[1] = messages;
	for (size_t i = 0; i < ARRAY_COUNT(screen.taken); i++) {
		int fd = screen.taken[i];

		screen.terminal[i] = isatty(fd) ? fcntl(fd, F_DUPFD_CLOEXEC, 0) : -1;
		if (screen.terminal[i] >= 0)
			dup2(screen.kept, fd);
	}
	screen.open = true;
	atexit(screen_close);
	catch_signals();
	enter();
	return 0;
}

static void print_kept(void)
{
	static const char notice[] = "(earlier output is left out)\n";
	off_t at = MAX(lseek(screen.kept, 0, SEEK_END) - KEPT_BYTES_MAX, 0);
	off_t end = at + KEPT_BYTES_MAX;
	char chunk[4096];

	if (at)
		write_all(screen.taken[0], notice, strlen(notice));
	for (ssize_t got; at < end && (got = pread(screen.kept, chunk, sizeof(chunk), at)) > 0;
	     at += got)
		write_all(screen.taken[0], chunk, (size_t)got);
}

void screen_close(void)
{
	if (!screen.open)
		return;
	screen.open = false;
	leave();
	for (size_t i = 0; i < ARRAY_COUNT(signals); i++)
		sigaction(signals[i], &screen.previous[signals[i]], NULL);
	for (size_t i = 0; i < ARRAY_COUNT(screen.taken); i++) {
		if (screen.terminal[i] >= 0) {
			dup2(screen.terminal[i], screen.taken[i]);
			close(screen.terminal[i]);
		}
	}
	print_kept();
	close(screen.kept);
	close(screen.keys);
}

struct screen_size screen_size(void)
{
	struct winsize size;

	if (ioctl(screen.keys, TIOCGWINSZ, &size) < 0 || !size.ws_col || !size.ws_row)
		return (struct screen_size){ 80, 24 };
	return (struct screen_size){ size.ws_col, size.ws_row };
}

bool screen_was_cleared(void)
{
	bool cleared = screen.cleared;

	screen.cleared = false;
	return cleared;
}

static int next_byte(void)
{
	unsigned char byte;

	return screen.entered && read(screen.keys, &byte, 1) == 1 ? byte : KEY_NONE;
}

static bool ends_escape(int byte)
{
	return byte >= '@' && byte <= '~';
}

int screen_key(void)
{
	int key = next_byte();

	if (key != '\033')
		return key;
	key = next_byte();
	if (key != '[' && key != 'O')
		return key;
	do
		key = next_byte();
	while (key != KEY_NONE && !ends_escape(key));
	if (key == 'D')
		return KEY_LEFT;
	return key == 'C' ? KEY_RIGHT : 0;
}

static void add_cut_line(struct buffer *out, const char *at, const char *end, size_t columns)
{
	for (size_t used = 0, size; at < end; at += size) {
		const char *colour_end = *at == '\033' ? memchr(at, 'm', (size_t)(end - at)) : NULL;
		uint32_t code;

		size = colour_end ? (size_t)(colour_end + 1 - at)
				  : MAX(utf8_decode(at, (size_t)(end - at), &code), 1);
		used += colour_end ? 0 : text_width(at, size);
		if (colour_end || used <= columns)
			buffer_add(out, at, size);
	}
}

void screen_draw(const struct buffer *lines, struct screen_size size)
{
	AUTO_VALUE(buffer_free) struct buffer out = { 0 };
	const char *at = lines->data, *end = at + lines->size;

	for (unsigned line = 1; line <= size.lines; line++) {
		const char *line_end = at < end ? memchr(at, '\n', (size_t)(end - at)) : NULL;

		buffer_printf(&out, "\033[%u;1H\033[K", line);
		if (line_end) {
			add_cut_line(&out, at, line_end, size.columns);
			at = line_end + 1;
		}
	}
	sigset_t mask = hold_signals();

	if (screen.entered)
		write_all(screen.terminal[0], out.data, out.size);
	pthread_sigmask(SIG_SETMASK, &mask, NULL);
}

void screen_last_message(struct buffer *line)
{
	char tail[512];
	off_t end = lseek(screen.kept, 0, SEEK_END);
	ssize_t size = pread(screen.kept, tail, sizeof(tail), MAX(end - (off_t)sizeof(tail), 0));

	if (end > KEPT_BYTES_MAX)
		fallocate(screen.kept, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0,
			  end - KEPT_BYTES_MAX);
	while (size > 0 && (tail[size - 1] == '\n' || tail[size - 1] == '\r'))
		size--;
	ssize_t start = size;

	while (start > 0 && tail[start - 1] != '\n' && tail[start - 1] != '\r')
		start--;
	line->size = 0;
	if (size > 0)
		escape_text(line, tail + start, (size_t)(size - start));
}
