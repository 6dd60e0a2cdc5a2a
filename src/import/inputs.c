/*
 * Unpacks inputs, and sorts out what lies beside a recording in a folder or an archive: notes,
 * scripts, programs, and the text that some tool has made of it.
 */
#include "import/inputs.h"

#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

#include "import/archive.h"
#include "import/importer.h"
#include "import/unknown_formats.h"
#include "import/utf16.h"

/* Each needs a descriptor. */
#define MEMBERS_KEPT_MAX 1000

enum origin {
	NAMED,
	IN_FOLDER,
	IN_ARCHIVE,
};

static int add(struct inputs *inputs, struct input *given, enum origin origin, struct error *err);

void inputs_free(struct inputs *inputs)
{
	for (size_t i = 0; i < inputs->count; i++)
		input_close(inputs->items[i]);
	VECTOR_FREE(*inputs);
}

static bool is_hidden_or_old(const char *path)
{
	const char *name = basename(path);
	size_t length = strlen(name);

	return name[0] == '.' || (length > 4 && !strcmp(name + length - 4, ".old"));
}

/* The parts of one recording differ only in their numbers, even those that are empty or damaged. */
static bool is_sibling(const char *name, const char *other)
{
	for (;; name++, other++) {
		name += strspn(name, "0123456789");
		other += strspn(other, "0123456789");
		if (*name != *other || !*name)
			return *name == *other;
	}
}

static bool is_part(const struct input *in, const char *known)
{
	return is_sibling(in->name, known) || strstr(basename(in->name), ".blktrace.");
}

/* Of the inputs from `first` on, keeps those that may belong to the best recording among them. */
static void drop_bystanders(struct inputs *inputs, size_t first, enum origin origin)
{
	const struct importer *best = NULL;
	char stem[PATH_MAX];
	size_t kept = first;

	for (size_t i = first; i < inputs->count; i++) {
		const struct importer *importer = importer_recognising(inputs->items[i]);

		if (importer && (!best || best->is_text)) {
			best = importer;
			snprintf(stem, sizeof(stem), "%s", inputs->items[i]->name);
		}
	}
	if (!best)
		return;
	for (size_t i = first; i < inputs->count; i++) {
		const struct importer *importer = importer_recognising(inputs->items[i]);
		bool belongs;

		if (importer)
			belongs = importer == best || !importer->is_text;
		else if (origin == IN_ARCHIVE)
			belongs = !best->one_file && is_part(inputs->items[i], stem);
		else
			belongs = !best->one_file;
		if (belongs)
			inputs->items[kept++] = inputs->items[i];
		else
			input_close(inputs->items[i]);
	}
	inputs->count = kept;
}

static int add_members(struct inputs *inputs, struct archive_file *archive, const struct input *in,
		       struct error *err)
{
	size_t first = inputs->count;
	struct input *member;
	int result;

	while ((result = archive_file_next(archive, &member, err)) > 0) {
		if (is_hidden_or_old(member->name))
			input_close(member);
		else if (add(inputs, member, IN_ARCHIVE, err) < 0)
			return -1;
		if (inputs->count - first > MEMBERS_KEPT_MAX)
			return error_set(err, "%s: the limit is %d files of traces in an archive",
					 in->name, MEMBERS_KEPT_MAX);
	}
	if (result < 0 && (inputs->count == first || input_is_refused(in)))
		return error_wrap(err, "%s", in->name);
	drop_bystanders(inputs, first, IN_ARCHIVE);
	/* What came before the damage is read, but more may have followed. */
	if (result < 0 && !inputs->items[inputs->count - 1]->failure.text[0])
		inputs->items[inputs->count - 1]->failure = *err;
	return 0;
}

/* An archive's member is gone once the next is read, so it is copied to an unnamed file. */
static int keep(struct inputs *inputs, struct input *in, enum origin origin, struct error *err)
{
	*VECTOR_ADD(*inputs) = in;
	if (origin == IN_ARCHIVE && input_make_seekable(in, err) < 0)
		return error_wrap(err, "%s", in->name);
	return 0;
}

static int add(struct inputs *inputs, struct input *given, enum origin origin, struct error *err)
{
	AUTO(input_close) struct input *in = utf16_decoded(given);
	AUTO(archive_file_close) struct archive_file *archive = NULL;
	struct cursor head = input_peek(in, 1);
	size_t before = inputs->count;

	if (input_is_refused(in))
		return error_set(err, "%s: %s", in->name, in->failure.text);
	if (!cursor_left(&head) || importer_recognising(in))
		return keep(inputs, TAKE(in), origin, err);
	if (unknown_format_kind(in))
		return origin == NAMED ? keep(inputs, TAKE(in), origin, err) : 0;
	int packed = archive_file_open(in, &archive, err);

	if (packed < 0 && origin != IN_FOLDER)
		return error_wrap(err, "%s", in->name);
	if (packed <= 0)
		return keep(inputs, TAKE(in), origin, err);
	if (archive_file_is_stream(archive)) {
		in = NULL;
		return add(inputs, archive_file_stream(TAKE(archive)), origin, err);
	}
	/* An archive that lies in a folder is a copy of it, more likely than a part. */
	if (origin == IN_FOLDER)
		return 0;
	if (add_members(inputs, archive, in, err) < 0)
		return -1;
	if (origin == NAMED && inputs->count == before)
		return error_set(err, "the archive %s holds no trace", in->name);
	return 0;
}

int inputs_add(struct inputs *inputs, struct input *in, struct error *err)
{
	return add(inputs, in, NAMED, err);
}

static int add_file(struct inputs *inputs, const char *path, enum origin origin, struct error *err)
{
	struct input *in = input_open(path, err);

	/* A recorder may have removed its oldest part since the folder was listed. */
	if (!in && origin == IN_FOLDER && err->code == ENOENT)
		return 0;
	return in ? add(inputs, in, origin, err) : -1;
}

static int add_entry(struct inputs *inputs, const char *folder, const char *name, struct error *err)
{
	AUTO(free) char *path = memory_format("%s/%s", folder, name);
	struct stat status;

	if (is_hidden_or_old(name) || stat(path, &status) < 0 || !S_ISREG(status.st_mode))
		return 0;
	return add_file(inputs, path, IN_FOLDER, err);
}

int inputs_add_path(struct inputs *inputs, const char *path, struct error *err)
{
	size_t before = inputs->count;
	struct dirent **entries;
	struct stat status;
	int result = 0;

	if (!strcmp(path, "-") || stat(path, &status) < 0 || !S_ISDIR(status.st_mode))
		return add_file(inputs, path, NAMED, err);
	int count = scandir(path, &entries, NULL, versionsort);

	if (count < 0)
		return error_errno(err, "cannot read the folder %s", path);
	for (int i = 0; i < count; i++) {
		if (!result)
			result = add_entry(inputs, path, entries[i]->d_name, err);
		free(entries[i]);
	}
	free(entries);
	if (!result && inputs->count == before)
		return error_set(err, "the folder %s holds no trace", path);
	drop_bystanders(inputs, before, IN_FOLDER);
	return result;
}
