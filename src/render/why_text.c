/* Lays out a subject's paragraph. why_phrases.c has the words for its chains. */
#include "render/why_text.h"

#include "base/units.h"
#include "render/why_phrases.h"

#define SHARES_SHOWN 8
#define IDLE_SHARES_SHOWN 2
#define SMALL_SHARE_DIVISOR 20
#define SHOWN_SHARE_DIVISOR 100
#define CHAIN_INDENT "                 "

static int64_t length_of(const struct subject *subject)
{
	return wrapping_sub(subject->window.until, subject->window.since);
}

void why_condense(struct explanation *explanation, const struct subject *subject,
		  enum grouping_key by)
{
	explanation_condense(explanation, by, length_of(subject) / SMALL_SHARE_DIVISOR);
}

static void add_start(struct buffer *out, const struct style *style, const char *before,
		      int64_t time)
{
	buffer_add_string(out, before);
	if (style->time == TIME_RELATIVE)
		buffer_printf(out, "%.3fs",
			      (double)wrapping_sub(time, style->trace->info.start) / NS_PER_S);
	else
		buffer_commit(out, put_time(buffer_reserve(out, NUMBER_ROOM), style, time, 0));
}

static void add_call(struct buffer *out, const struct style *style, const struct subject *subject)
{
	phrase_name(out, style->trace, subject->syscall);
	if (subject->object != STRING_EMPTY) {
		buffer_add_char(out, '(');
		phrase_name(out, style->trace, subject->object);
		buffer_add_char(out, ')');
	}
	buffer_printf(out, subject->unfinished ? " had not returned after %s%s" : " took %s%s",
		      subject->began_earlier ? "more than " : "",
		      duration_text(length_of(subject)).text);
	add_start(out, style, ", at ", subject->window.since);
}

void why_add_heading(struct buffer *out, const struct style *style, const struct subject *subject)
{
	struct unit_text length = duration_text(length_of(subject));

	phrase_task(out, style->trace, trace_task_info(style->trace, subject->who));
	buffer_add_string(out, ": ");
	if (subject->kind == SUBJECT_CALL) {
		add_call(out, style, subject);
	} else if (subject->kind == SUBJECT_COMMAND) {
		buffer_printf(out,
			      subject->unfinished || subject->is_cut ? "%s of the command"
								     : "the command took %s",
			      length.text);
	} else {
		buffer_add_string(out, length.text);
		add_start(out, style, ", from ", subject->window.since);
	}
}

static void add_percent(struct buffer *out, int width, int64_t ns, int64_t whole)
{
	double percent = 100 * (double)ns / (double)whole;

	if (percent < 0.5)
		buffer_printf(out, "%*s%%", width, "<1");
	else
		buffer_printf(out, "%*.0f%%", width, percent);
}

static void add_amount(struct buffer *out, int64_t ns, int64_t whole)
{
	add_percent(out, 4, ns, whole);
	buffer_printf(out, " %7s  ", duration_text(ns).text);
}

static void add_rest(struct buffer *out, const struct explanation *explanation, size_t first,
		     int64_t whole)
{
	int64_t by_cause[CAUSES] = { 0 }, sum = 0;
	const char *separator = ": ";

	for (size_t i = first; i < explanation->shares.count; i++) {
		const struct share *share = &explanation->shares.items[i];

		by_cause[share->reason.cause] =
			saturating_add(by_cause[share->reason.cause], share->ns);
		sum = saturating_add(sum, share->ns);
	}
	add_amount(out, sum, whole);
	buffer_printf(out, "in %s smaller parts",
		      count_text(explanation->shares.count - first).text);
	for (;;) {
		enum cause largest = CAUSE_RUNNING;

		for (enum cause cause = 0; cause < CAUSES; cause++)
			if (by_cause[cause] > by_cause[largest])
				largest = cause;
		if (by_cause[largest] <= whole / SHOWN_SHARE_DIVISOR)
			break;
		buffer_printf(out, "%s%s ", separator, cause_names[largest]);
		add_percent(out, 0, by_cause[largest], whole);
		by_cause[largest] = 0;
		separator = ", ";
	}
	buffer_add_char(out, '\n');
}

void why_add_paragraph(struct buffer *out, const struct style *style, const struct subject *subject,
		       const struct explanation *explanation)
{
	int64_t whole = length_of(subject);
	size_t count = explanation->shares.count, shown = 0;

	add_colour(out, style, COLOUR_BOLD);
	why_add_heading(out, style, subject);
	add_colour(out, style, COLOUR_RESET);
	buffer_add_char(out, '\n');
	for (; shown < count; shown++) {
		const struct share *share = &explanation->shares.items[shown];
		bool is_minor = shown >= (subject->idle ? IDLE_SHARES_SHOWN : SHARES_SHOWN) ||
				share->ns < whole / SHOWN_SHARE_DIVISOR;

		if (shown && shown + 1 < count && is_minor)
			break;
		add_amount(out, share->ns, whole);
		why_add_sentence(out, explanation, share, CHAIN_INDENT);
	}
	if (shown < count)
		add_rest(out, explanation, shown, whole);
}
