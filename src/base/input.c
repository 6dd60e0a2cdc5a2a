/* Reads input files and pipes through a window. */
#include "base/input.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/inflater.h"
#include "base/memory.h"
#include "base/output.h"

#define READ_AHEAD (32 << 10)

static struct input *file_of(struct input *in)
{
	while (in->packed)
		in = in->packed;
	return in;
}

void input_refuse(struct input *in, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vsnprintf(in->failure.text, sizeof(in->failure.text), format, args);
	va_end(args);
	for (const struct error *why = &in->failure; in; in = in->packed) {
		if (why != &in->failure)
			in->failure = *why;
		in->refused = in->ended = true;
	}
}

bool input_is_refused(const struct input *in)
{
	return in->refused || (in->packed && input_is_refused(in->packed));
}

bool input_is_ready(const struct input *in, int timeout_ms)
{
	struct pollfd wait = { in->fd, POLLIN };

	return in->reader || in->seekable || in->ended || poll(&wait, 1, timeout_ms) != 0;
}

static size_t unpack_some(struct input *in, char *to, size_t size)
{
	struct input *file = file_of(in);
	size_t got = in->reader->read(in->reader, to, size, &in->failure);

	file->bytes_unpacked += got;
	if (file->bytes_unpacked >
	    INPUT_UNPACKED_FREELY + INPUT_UNPACKED_RATIO * file->bytes_read) {
		input_refuse(in,
			     "it unpacks to more than the limit of %d MiB plus %d times its size "
			     "(if that is meant, unpack it yourself)",
			     INPUT_UNPACKED_FREELY >> 20, INPUT_UNPACKED_RATIO);
		return 0;
	}
	/* The cause lies in the outermost layer that has failed. */
	if (in->failure.text[0] && in->packed->failure.text[0])
		in->failure = in->packed->failure;
	return got;
}

static size_t read_some(struct input *in, char *to, size_t size)
{
	if (in->reader)
		return unpack_some(in, to, size);
	if (in->seekable)
		return input_read_at(in, in->offset + in->window.size, to, size);
	ssize_t got = read(in->fd, to, size);

	/* The signals that interrupt a read all ask ktrail to stop, so that is an end too. */
	if (got < 0 && errno != EINTR)
		error_errno(&in->failure, "cannot read on");
	got = MAX(got, 0);
	in->bytes_read += (size_t)got;
	return (size_t)got;
}

struct cursor input_fill(struct input *in, size_t size)
{
	struct buffer *window = &in->window;

	if (in->window_at) {
		window->size -= in->window_at;
		memmove(window->data, window->data + in->window_at, window->size);
		in->window_at = 0;
	}
	while (window->size < size && !in->ended) {
		/* Growing by steps keeps a false length in a small file from costing memory. */
		size_t room = MAX(READ_AHEAD, MIN(size - window->size, 4 << 20));
		size_t got = read_some(in, buffer_reserve(window, room), room);

		window->size += got;
		in->ended = !got;
	}
	return buffer_cursor(window);
}

static struct input *inflated(struct input *in)
{
	struct input_reader *inflater = inflater_open(in);

	return inflater ? input_unpacking(in, inflater, in->name, 1) : in;
}

struct input *input_unpacking(struct input *packed, struct input_reader *reader, const char *name,
			      unsigned layers)
{
	struct input *in = NEW(struct input);

	in->name = memory_copy_string(name);
	in->fd = -1;
	in->size = packed->size;
	in->reader = reader;
	in->packed = packed;
	in->layers = packed->layers + layers;
	if (in->layers > INPUT_LAYERS_MAX)
		input_refuse(in, "the limit is %d layers of compression and archives",
			     INPUT_LAYERS_MAX);
	return layers ? inflated(in) : in;
}

static struct input *input_over(int fd, const char *name)
{
	struct input *in = NEW(struct input);
	struct stat status;

	in->fd = fd;
	in->name = memory_copy_string(name);
	if (fstat(fd, &status) == 0 && S_ISREG(status.st_mode)) {
		in->seekable = true;
		in->size = (uint64_t)status.st_size;
	}
	return inflated(in);
}

struct input *input_open(const char *path, struct error *err)
{
	bool standard = !strcmp(path, "-");
	int fd = standard ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 3)
			  : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);

	if (fd < 0) {
		error_errno(err, "cannot open %s", path);
		return NULL;
	}
	return input_over(fd, standard ? "standard input" : path);
}

struct input *input_from_memory(const void *data, size_t size, struct error *err)
{
	int fd = memfd_create("ktrail", MFD_CLOEXEC);

	if (fd >= 0 && write(fd, data, size) == (ssize_t)size)
		return input_over(fd, "memory");
	error_errno(err, "cannot hold %zu bytes in memory", size);
	if (fd >= 0)
		close(fd);
	return NULL;
}

static void close_origin(struct input *in)
{
	if (!in->reader)
		close(in->fd);
	else if (in->reader->close)
		in->reader->close(in->reader);
	in->reader = NULL;
	in->packed = NULL;
}

void input_close(struct input *in)
{
	close_origin(in);
	buffer_free(&in->window);
	free(in->name);
	free(in);
}

bool input_seek(struct input *in, uint64_t offset)
{
	if (in->seekable &&
	    (offset < in->offset || offset - in->offset > in->window.size - in->window_at)) {
		in->window.size = in->window_at = 0;
		in->offset = MIN(offset, in->size);
		in->ended = false;
	}
	while (in->offset < offset) {
		struct cursor next = input_peek(in, 1);

		if (!cursor_left(&next))
			break;
		input_consume(in, MIN(cursor_left(&next), offset - in->offset));
	}
	return in->offset == offset;
}

size_t input_read_at(struct input *in, uint64_t offset, void *to, size_t size)
{
	size_t done = 0;

	while (done < size && offset <= INT64_MAX - size) {
		ssize_t got = pread(in->fd, (char *)to + done, size - done, (off_t)(offset + done));

		if (got < 0 && errno == EINTR)
			continue;
		if (got < 0)
			error_errno(&in->failure, "cannot read on");
		if (got <= 0)
			break;
		done += (size_t)got;
	}
	in->bytes_read += done;
	return done;
}

int temporary_file(struct error *err)
{
	const char *folder = getenv("TMPDIR");
	AUTO(free)
	char *path = memory_format("%s/ktrail.XXXXXX", folder && *folder ? folder : "/var/tmp");
	int fd = mkostemp(path, O_CLOEXEC);

	if (fd < 0)
		return error_errno(err, "cannot create the temporary file %s (set TMPDIR)", path);
	unlink(path);
	return fd;
}

int input_make_seekable(struct input *in, struct error *err)
{
	if (in->seekable)
		return 0;
	struct output copy = { .fd = temporary_file(err), .name = "a temporary file (set TMPDIR)" };

	if (copy.fd < 0)
		return -1;
	for (struct cursor next; next = input_peek(in, 1), cursor_left(&next);) {
		if (output_write(&copy, next.at, cursor_left(&next), err) < 0) {
			close(copy.fd);
			return error_wrap(err, "copying %s", in->name);
		}
		input_consume(in, cursor_left(&next));
	}
	if (input_is_refused(in)) {
		close(copy.fd);
		return error_set(err, "%s", in->failure.text);
	}
	close_origin(in);
	lseek(copy.fd, 0, SEEK_SET);
	in->fd = copy.fd;
	in->size = copy.written;
	in->seekable = true;
	in->ended = false;
	in->offset = in->window.size = in->window_at = 0;
	return 0;
}
