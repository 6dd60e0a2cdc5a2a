/* Formats the header and the lines of lket.out. */
#include "export/lket/text.h"

#include "base/digits.h"
#include "base/escape.h"

#define USEC_PER_S 1000000

void lket_text_header(struct buffer *out, const struct lket_header *header)
{
	buffer_printf(out,
		      "LKET Magic:\t0x%X\nInitHdrLen:\t%u\nVersion Major:\t%u\nVersion Minor:\t%u\n"
		      "Big endian:\t%s\nTiming method:\t%s()\nBits width:\t%u\n"
		      "Initial CPU timebase:\t%d (cycles per microsecond)\n",
		      LKET_MAGIC, header->length, header->major, header->minor,
		      header->endianness ? "YES" : "NO", lket_timing_name(header->timing),
		      header->bits, (int32_t)header->timebase_khz);
}

static inline void add_number(struct buffer *out, const char *before, int64_t number)
{
	buffer_add_string(out, before);
	buffer_commit(out, put_int(buffer_reserve(out, DIGITS_ROOM), number));
}

/* The original holds the CPU, the group and the hook in signed bytes. */
static int32_t small(const struct lket_header *header, uint32_t number)
{
	return header->layout ? (int8_t)number : (int32_t)number;
}

/* The original escapes nothing. Text from another format has no original to match. */
static void add_string(struct buffer *out, const struct lket_header *header, struct text text)
{
	if (header->layout)
		buffer_add(out, text.data, text.length);
	else
		escape_text(out, text.data, text.length);
}

static void add_name(struct buffer *out, const struct lket_header *header, const char *name)
{
	add_string(out, header, (struct text){ name, strlen(name) });
}

static void add_app_name(struct buffer *out, const struct app_names *names,
			 const struct lket_record *record)
{
	struct text name = app_names_find(names, record);

	if (name.data)
		add_string(out, names->header, name);
	else
		buffer_add_string(out, lket_has_pids(names->header) ? "N/A" : "(null)");
}

static void add_later_keys(struct buffer *out, const struct lket_text_style *style,
			   const struct app_names *names, const struct lket_record *record)
{
	const struct lket_header *header = names->header;
	const char *description = record->kind->description;

	add_number(out, " CPU:", small(header, record->cpu));
	if (lket_has_pids(header)) {
		add_number(out, " TID:", record->tid);
		add_number(out, ", PID:", record->pid);
		add_number(out, ", PPID:", record->ppid);
		buffer_add_char(out, ',');
	} else {
		add_number(out, " PID:", record->tid);
	}
	if (style->app_name) {
		buffer_add_string(out, " APPNAME:");
		add_app_name(out, names, record);
	}
	if (style->event_name) {
		buffer_add_string(out, " EVT_NAME:");
		add_name(out, header, description ? description : "(null)");
	}
}

static void add_fields(struct buffer *out, const struct lket_header *header,
		       const struct lket_record *record)
{
	for (size_t i = 0; i < record->kind->fields.count; i++) {
		const struct lket_field *field = &record->kind->fields.items[i];

		if (!record->values[i].present)
			continue;
		add_name(out, header, field->name);
		buffer_add_char(out, ':');
		if (field->width)
			add_number(out, "", record->values[i].number);
		else
			add_string(out, header, record->values[i].text);
		buffer_add_char(out, ',');
	}
	buffer_add(out, record->unformatted.data, record->unformatted.length);
}

void lket_text_line(struct buffer *out, const struct lket_text_style *style,
		    const struct app_names *names, const struct lket_record *record)
{
	const struct lket_header *header = names->header;

	/* The microseconds are not padded: 0.2084 is 0.002084 seconds. */
	add_number(out, "\n", record->shown_usec / USEC_PER_S);
	add_number(out, ".", record->shown_usec % USEC_PER_S);
	if (style->later) {
		add_later_keys(out, style, names, record);
	} else {
		buffer_add_string(out, " APPNAME: ");
		add_app_name(out, names, record);
		add_number(out, " PID:", record->tid);
		add_number(out, " CPU:", small(header, record->cpu));
	}
	if (style->ids || !style->later) {
		add_number(out, " HOOKGRP:", small(header, record->kind->id >> 8));
		add_number(out, " HOOKID:", small(header, record->kind->id & 0xff));
	}
	buffer_add_char(out, ' ');
	add_fields(out, header, record);
}
