/* Takes the parts of a trace.dat apart. */
#include "import/tracedat/parts.h"

#include <inttypes.h>

#include "import/tracedat/last_boot.h"

static struct cursor load(struct dat_file *file, enum dat_option part, struct buffer *content)
{
	struct error err;

	content->size = 0;
	if (file->parts[part].offset && dat_load(file, file->parts[part], content, &err) < 0)
		trace_damaged(file->trace, "%s: %s", file->in->name, err.text);
	struct cursor in = buffer_cursor(content);

	in.big_endian = file->abi.big_endian;
	return in;
}

/* A size of `width` bytes and then the text, of which as much is taken as there is. */
static struct cursor sized_text(struct cursor *in, size_t width)
{
	struct cursor text;
	uint64_t size = 0;

	cursor_uint(in, width, &size);
	cursor_take(in, MIN(size, cursor_left(in)), &text);
	return text;
}

static struct cursor load_text(struct dat_file *file, enum dat_option part, struct buffer *content)
{
	struct cursor in = load(file, part, content);

	return sized_text(&in, part == DAT_COMMS ? 8 : 4);
}

void dat_read_long_size(struct dat_file *file)
{
	AUTO_VALUE(buffer_free) struct buffer content = { 0 };
	struct cursor in = load(file, DAT_HEADERS, &content);
	const char *label;
	char line[256];

	if (!cursor_string(&in, &label))
		return;
	for (struct cursor text = sized_text(&in, 8); cursor_left(&text);) {
		ftrace_take_line(&text, line, sizeof(line));
		if (strstr(line, " commit;"))
			file->abi.long_size = strstr(line, "size:4") ? 4 : 8;
	}
}

/* Returns false if any format is missing or malformed. */
static bool add_formats(struct ftrace_decoder *decoder, const char *system, struct cursor *in)
{
	uint32_t count = 0;
	bool whole = cursor_u32(in, &count);
	struct error ignored;

	for (; count && cursor_left(in) >= 8; count--)
		whole &= !ftrace_decoder_parse_format(decoder, system, sized_text(in, 8), &ignored);
	return whole && !count;
}

void dat_describe_kernel(struct dat_file *file, struct ftrace_decoder *decoder)
{
	AUTO_VALUE(buffer_free) struct buffer content = { 0 };
	struct cursor in = load(file, DAT_FTRACE_FORMATS, &content);
	bool whole = !cursor_left(&in) || add_formats(decoder, "ftrace", &in);
	uint32_t systems = 0;
	const char *system;

	in = load(file, DAT_EVENT_FORMATS, &content);
	for (cursor_u32(&in, &systems); systems && cursor_string(&in, &system); systems--) {
		AUTO(free) char *name = memory_copy_text(system, strnlen(system, DAT_NAME_MAX));

		whole &= add_formats(decoder, name, &in);
	}
	/* It is damage only if a record needs one of them, which the decoder then says. */
	if (!whole || systems)
		trace_warn(file->trace, "%s: some event formats cannot be read", file->in->name);
	/* The saved names are those of the later boot's tasks, which only share the ids. */
	if (file->reads_last_boot)
		return;
	ftrace_decoder_add_comms(decoder, load_text(file, DAT_COMMS, &content));
	ftrace_decoder_add_strings(decoder, load_text(file, DAT_STRINGS, &content));
}

void dat_read_symbols(struct dat_file *file, struct symbols *symbols)
{
	AUTO_VALUE(buffer_free) struct buffer content = { 0 };
	struct cursor text = load_text(file, DAT_SYMBOLS, &content);

	symbols_parse(symbols, (const char *)text.at, cursor_left(&text));
}

void dat_read_last_boot(struct dat_file *file, struct symbols *symbols,
			struct ftrace_decoder *decoder)
{
	AUTO(symbols_destroy) struct symbols *now = symbols_create(file->trace);
	AUTO_VALUE(buffer_free) struct buffer modules = { 0 };
	AUTO_VALUE(buffer_free) struct buffer strings = { 0 };
	AUTO_VALUE(buffer_free) struct buffer moved = { 0 };
	const char *info = strchr(file->last_boot, ':') + 1;
	struct last_boot boot = { cursor_over(info, strlen(info)),
				  load(file, DAT_MODULES, &modules), now };
	uint64_t shift;

	dat_read_symbols(file, now);
	if (!last_boot_kernel_shift(&boot, &shift))
		trace_warn(file->trace,
			   "%s: where the kernel lay in the last boot cannot be told, so its "
			   "addresses are shown as numbers",
			   file->in->name);
	last_boot_move_symbols(&boot, symbols);
	last_boot_move_strings(&boot, load_text(file, DAT_STRINGS, &strings), &moved);
	ftrace_decoder_add_strings(decoder, buffer_cursor(&moved));
}
