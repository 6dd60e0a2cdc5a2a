/* Puts answers into tables. */
#include "render/answer_tables.h"

#include "base/escape.h"
#include "base/units.h"
#include "select/missing.h"

/* Programs read CSV by position, so these keys come first, whichever sections there are. */
static const char *const first_csv_keys[] = {
	"section",       "syscall", "calls",      "errors", "total",      "mean",        "max",
	"task",          "comm",    "pid",        "tid",    "read_bytes", "write_bytes", "opens",
	"reads",         "writes",  "syncs",      "path",   "device",     "name",        "discards",
	"discard_bytes", "flushes", "unfinished", "p99",    "kind",       "inode",       "function",
	"own",           "time",    "duration",   "ret",
};

int answer_print_rows(struct output *out, struct table *table, const struct answer *answer,
		      size_t first, size_t end, struct error *err)
{
	struct cell cells[ANSWER_COLUMNS_MAX];

	for (size_t row = first; row < MIN(end, answer->rows.count); row++) {
		for (size_t i = 0; i < answer->layout.count; i++)
			cells[i] = answer_cell(answer, answer->rows.items[row], i);
		table_row(table, cells);
		if (output_step(out, err) < 0)
			return -1;
	}
	table_end(table);
	return 0;
}

static void add_headline(struct buffer *out, const struct style *style, bool empty)
{
	const struct trace_info *info = &style->trace->info;
	struct missing missing = missing_from(style->trace);

	add_colour(out, style, COLOUR_BOLD);
	buffer_printf(out, "%s", duration_text(wrapping_sub(missing.end, missing.start)).text);
	if (info->command) {
		buffer_add_string(out, " of ");
		escape_text(out, info->command, strnlen(info->command, 120));
	}
	add_colour(out, style, COLOUR_RESET);
	if (info->host) {
		buffer_add_string(out, " on ");
		escape_text(out, info->host, strlen(info->host));
	}
	add_colour(out, style, missing_by_accident(&missing) ? COLOUR_RED : "");
	buffer_add_string(out, "; ");
	missing_describe(&missing, out);
	add_colour(out, style, COLOUR_RESET);
	buffer_add_string(out, "\n\n");
	if (empty)
		buffer_add_string(out, "There are no calls, files or disk I/O to sum up. "
				       "ktrail info shows what the trace holds.\n");
}

static int print_section(struct output *out, struct table *table, const struct answer *section,
			 size_t top, struct error *err)
{
	struct layout layout = section->layout;
	AUTO(free)
	char *title = memory_format("%s (%zu of %s)", layout.title, top,
				    count_text(section->rows.count).text);

	if (section->rows.count > top)
		layout.title = title;
	table_begin(table, &layout);
	return answer_print_rows(out, table, section, 0, top, err);
}

int summary_print(struct output *out, const struct style *style, const struct summary *summary,
		  size_t top, struct error *err)
{
	AUTO(table_destroy) struct table *table = table_create(&out->buffer, style);
	struct answer *const *sections = summary->sections.items;
	bool empty = true;

	for (size_t i = 0; summary->sections.count > 1 && i < ARRAY_COUNT(first_csv_keys); i++)
		table_announce_key(table, first_csv_keys[i]);
	for (size_t i = 0; i < summary->sections.count; i++) {
		table_announce(table, &sections[i]->layout);
		if (sections[i]->rows.count)
			empty = false;
	}
	if (style->format == FORMAT_TEXT)
		add_headline(&out->buffer, style, empty);
	if (style->format == FORMAT_CSV)
		table_begin(table, &sections[0]->layout);
	for (size_t i = 0; i < summary->sections.count; i++)
		if (sections[i]->rows.count && print_section(out, table, sections[i], top, err) < 0)
			return -1;
	return 0;
}
