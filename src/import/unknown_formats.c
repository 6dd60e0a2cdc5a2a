/* Recognises files that are not traces, by their first bytes. */
#include "import/unknown_formats.h"

#include <regex.h>

#include "base/escape.h"

#define SAMPLE_BYTES 1024
#define MAGIC(text) text, sizeof(text) - 1

static const struct {
	size_t offset;
	const char *magic;
	size_t size;
	const char *kind;
} binaries[] = {
	{ 0, MAGIC("PERFILE2"), "a perf.data file, which ktrail does not read (use perf script)" },
	{ 0, MAGIC("SQLite format 3"), "an SQLite database (open it with sqlite3)" },
	{ 0,
	  MAGIC("\x7f"
		"ELF"),
	  "a program or a core file, not a kernel dump that this build reads" },
	{ 0, MAGIC("\x89PNG"), "a picture" },
};

static const struct {
	const char *expression, *kind;
} texts[] = {
	{ "^(# tracer: |cpus=[0-9]+)",
	  "ftrace's text, but has no line with a task, a CPU and a time (see the trace options "
	  "context-info, raw, hex and bin)" },
	{ "^version https://git-lfs", "a Git LFS pointer (fetch the file with git lfs pull)" },
	{ "", "text, with no line of ftrace, trace-cmd, perf script or blkparse in it" },
};

static bool is_text(const char *text, size_t length)
{
	/* The last character may have been cut by the sample. */
	for (size_t i = 0, size; i < length && i + 4 <= SAMPLE_BYTES; i += size) {
		uint32_t code;

		size = utf8_decode(text + i, length - i, &code);
		if (!size || (code < ' ' && (!code || !strchr("\t\n\r\f\033", (int)code))))
			return false;
	}
	return length;
}

static bool has_line(const char *text, const char *expression)
{
	regex_t compiled;

	if (regcomp(&compiled, expression, REG_EXTENDED | REG_NEWLINE | REG_NOSUB) != 0)
		return false;
	bool found = !regexec(&compiled, text, 0, NULL, 0);

	regfree(&compiled);
	return found;
}

const char *unknown_format_kind(struct input *in)
{
	struct cursor head = input_peek(in, SAMPLE_BYTES);
	size_t length = MIN(cursor_left(&head), SAMPLE_BYTES);
	char sample[SAMPLE_BYTES + 1] = "";

	cursor_copy(&head, sample, length);
	for (size_t i = 0; i < ARRAY_COUNT(binaries); i++)
		if (!memcmp(sample + binaries[i].offset, binaries[i].magic, binaries[i].size))
			return binaries[i].kind;
	for (size_t i = 0; is_text(sample, length) && i < ARRAY_COUNT(texts); i++)
		if (has_line(sample, texts[i].expression))
			return texts[i].kind;
	return NULL;
}

int unknown_format_refuse(struct input *in, struct error *err)
{
	const char *kind = unknown_format_kind(in);
	struct cursor head = input_peek(in, 1);

	if (kind)
		return error_set(err, "%s is %s", in->name, kind);
	if (in->failure.text[0])
		return error_set(err, "%s: %s", in->name, in->failure.text);
	if (!cursor_left(&head))
		return error_set(err, "%s is empty", in->name);
	return error_set(err,
			 "%s is not a trace that ktrail knows (.ktr, blktrace, trace.dat, LKET, "
			 "a crash dump or a tracer's text), or its beginning is damaged",
			 in->name);
}
