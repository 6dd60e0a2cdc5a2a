/* Feeds an input to libarchive, and makes inputs of what comes out. */
#include "import/archive.h"

#include <archive.h>
#include <archive_entry.h>
#include <stdio.h>

#include "base/library.h"
#include "base/memory.h"

#define BLOCK_BYTES (64 << 10)
/* A pipe is held in memory until it is known to be an archive, but no more of it than this. */
#define PROBE_BYTES_MAX (16 << 20)
#define MEMBERS_MAX 100000

/* Not "all": for some filters libarchive starts other programs. base/inflater has gzip and zstd. */
#define KINDS(X)                                                                                   \
	X(archive_read_support_filter_bzip2)                                                       \
	X(archive_read_support_filter_compress)                                                    \
	X(archive_read_support_filter_lz4)                                                         \
	X(archive_read_support_filter_lzip)                                                        \
	X(archive_read_support_filter_lzma)                                                        \
	X(archive_read_support_filter_xz)                                                          \
	X(archive_read_support_format_7zip)                                                        \
	X(archive_read_support_format_cpio)                                                        \
	X(archive_read_support_format_rar)                                                         \
	X(archive_read_support_format_rar5)                                                        \
	X(archive_read_support_format_raw)                                                         \
	X(archive_read_support_format_tar)                                                         \
	X(archive_read_support_format_zip)
#define FUNCTIONS(X)                                                                               \
	KINDS(X)                                                                                   \
	X(archive_entry_filetype)                                                                  \
	X(archive_entry_pathname)                                                                  \
	X(archive_error_string)                                                                    \
	X(archive_filter_count)                                                                    \
	X(archive_format)                                                                          \
	X(archive_read_data)                                                                       \
	X(archive_read_free)                                                                       \
	X(archive_read_new)                                                                        \
	X(archive_read_next_header)                                                                \
	X(archive_read_open)                                                                       \
	X(archive_read_set_seek_callback)

struct archive_file {
	struct input_reader reader;
	struct {
		FUNCTIONS(LIBRARY_MEMBER)
	} lib;
	struct archive *archive;
	struct archive_entry *entry; /* the next, if its header has been read */
	struct input *in;
	uint64_t
		position; /* in a seekable input; or in a pipe's window, of the first unread byte */
	bool probing, member_failed;
	unsigned members;
	char block[BLOCK_BYTES];
};

static la_ssize_t feed(struct archive *archive, void *context, const void **block)
{
	struct archive_file *file = context;
	size_t size;

	if (file->in->seekable) {
		size = input_read_at(file->in, file->position, file->block, BLOCK_BYTES);
		*block = file->block;
	} else {
		if (!file->probing || file->position > PROBE_BYTES_MAX) {
			input_consume(file->in, file->position);
			file->position = 0;
		}
		struct cursor held = input_peek(file->in, file->position + 1);

		cursor_skip(&held, file->position);
		size = cursor_left(&held);
		*block = held.at;
	}
	file->position += size;
	return (la_ssize_t)size;
}

static la_int64_t seek(struct archive *archive, void *context, la_int64_t offset, int whence)
{
	struct archive_file *file = context;

	if (whence == SEEK_CUR)
		offset = saturating_add(offset, (int64_t)file->position);
	else if (whence == SEEK_END)
		offset = saturating_add(offset, (int64_t)file->in->size);
	if (offset < 0)
		return ARCHIVE_FATAL;
	file->position = MIN((uint64_t)offset, file->in->size);
	return (la_int64_t)file->position;
}

static int fail(struct archive_file *file, struct error *err)
{
	const char *text = file->lib.archive_error_string(file->archive);

	if (file->in->failure.text[0])
		return error_set(err, "%s", file->in->failure.text);
	return error_set(err, "it cannot be unpacked: %s", text ? text : "it is damaged");
}

static size_t read_content(struct input_reader *reader, char *to, size_t size,
			   struct error *failure)
{
	struct archive_file *file = CONTAINER_OF(reader, struct archive_file, reader);
	la_ssize_t got = file->lib.archive_read_data(file->archive, to, size);

	if (got >= 0)
		return (size_t)got;
	file->member_failed = true;
	fail(file, failure);
	return 0;
}

static unsigned filter_count(const struct archive_file *file)
{
	/* The last is no filter, but the input itself. */
	return (unsigned)MAX(file->lib.archive_filter_count(file->archive) - 1, 0);
}

bool archive_file_is_stream(const struct archive_file *file)
{
	return file->lib.archive_format(file->archive) == ARCHIVE_FORMAT_RAW;
}

static int read_header(struct archive_file *file)
{
	int result = file->lib.archive_read_next_header(file->archive, &file->entry);

	/* A warning is of a name or an attribute that does not convert. */
	if (result == ARCHIVE_OK || result == ARCHIVE_WARN)
		return 1;
	file->entry = NULL;
	return result == ARCHIVE_EOF ? 0 : -1;
}

static int read_first_header(struct archive_file *file)
{
#define SUPPORT(function) file->lib.function(file->archive);
	KINDS(SUPPORT)
#undef SUPPORT
	if (file->in->seekable)
		file->lib.archive_read_set_seek_callback(file->archive, seek);
	if (file->lib.archive_read_open(file->archive, file, NULL, feed, NULL) != ARCHIVE_OK)
		return -1;
	return read_header(file);
}

int archive_file_open(struct input *in, struct archive_file **opened, struct error *err)
{
	AUTO(archive_file_close) struct archive_file *file = NEW(struct archive_file);

	if (library_load("libarchive.so.13", "libarchive13", FUNCTIONS(LIBRARY_NAME), &file->lib,
			 err) < 0)
		return error_wrap(err, "it is no trace, and whether it is an archive is not known");
	file->reader.read = read_content;
	file->in = in;
	file->probing = true;
	file->archive = file->lib.archive_read_new();
	if (!file->archive)
		return error_set(err, "libarchive is out of memory");
	int result = read_first_header(file);

	if (result < 0)
		return fail(file, err);
	/* Zeros pass for an empty tar archive. */
	if (!result || (archive_file_is_stream(file) && !filter_count(file)))
		return 0;
	file->probing = false;
	*opened = TAKE(file);
	return 1;
}

void archive_file_close(struct archive_file *file)
{
	if (file->archive)
		file->lib.archive_read_free(file->archive);
	free(file);
}

static void close_stream(struct input_reader *reader)
{
	struct archive_file *file = CONTAINER_OF(reader, struct archive_file, reader);
	struct input *in = file->in;

	archive_file_close(file);
	input_close(in);
}

struct input *archive_file_stream(struct archive_file *file)
{
	file->reader.close = close_stream;
	return input_unpacking(file->in, &file->reader, file->in->name, filter_count(file));
}

/* libarchive would skip the rest of a member by itself, but then no limit would see the bytes. */
static int pass_over_rest(struct archive_file *file, struct error *err)
{
	AUTO(input_close) struct input *rest = input_unpacking(file->in, &file->reader, "", 0);

	input_seek(rest, UINT64_MAX);
	if (input_is_refused(rest))
		return error_set(err, "%s", rest->failure.text);
	return 0;
}

int archive_file_next(struct archive_file *file, struct input **member, struct error *err)
{
	for (;; file->entry = NULL) {
		if (!file->entry && !file->member_failed && pass_over_rest(file, err) < 0)
			return -1;
		file->member_failed = false;
		int result = file->entry ? 1 : read_header(file);

		if (result < 0)
			return fail(file, err);
		if (!result) {
			/* The checksum of a compression around the archive comes after its end. */
			if (!file->in->seekable)
				input_seek(file->in, UINT64_MAX);
			return file->in->failure.text[0] ? fail(file, err) : 0;
		}
		if (++file->members > MEMBERS_MAX) {
			input_refuse(file->in, "the limit is %d members in an archive",
				     MEMBERS_MAX);
			return fail(file, err);
		}
		if (file->lib.archive_entry_filetype(file->entry) == AE_IFREG)
			break;
	}
	const char *path = file->lib.archive_entry_pathname(TAKE(file->entry));
	AUTO(free) char *name = memory_format("%s/%.200s", file->in->name, path ? path : "?");

	*member = input_unpacking(file->in, &file->reader, name, filter_count(file) + 1);
	return 1;
}
