/*
 * Reads times as logs and people write them. Such a time may mean several instants: one each day
 * or year, and two in the hour that is repeated when summer time ends. All that lie near the trace
 * are listed, and the window is chosen among them.
 */
#include "select/moment.h"

#include <ctype.h>
#include <strings.h>

#include "base/units.h"
#include "event/wall_clock.h"

#define DAY_SECONDS 86400
#define DAY_NS (DAY_SECONDS * NS_PER_S)
#define DAYS_MAX 400 /* a time without a day is sought this far back from the trace's end */
#define EARLY_NS (3600 * NS_PER_S) /* how far before a trace a lone --since may be meant */
#define YEAR_MAX 2261              /* the last that nanoseconds since 1970 hold */

struct instants {
	VECTOR(int64_t) all; /* in order */
};

static void instants_free(struct instants *instants)
{
	VECTOR_FREE(instants->all);
}

static const char *take_fraction(const char *at, int64_t *ns)
{
	if ((*at != '.' && *at != ',') || !isdigit((unsigned char)at[1]))
		return at;
	int64_t place = NS_PER_S;

	for (at++; isdigit((unsigned char)*at); at++) {
		place /= 10;
		*ns += (*at - '0') * place;
	}
	return at;
}

/* Returns what follows the date, which is all of the text if it has none. */
static const char *take_date(const char *text, struct moment *moment)
{
	static const struct {
		const char *format;
		enum moment_kind kind;
	} dates[] = {
		{ "%Y-%m-%d", MOMENT_DATED },    { "%Y/%m/%d", MOMENT_DATED },
		{ "%a %Y-%m-%d", MOMENT_DATED }, { "%b %d", MOMENT_NO_YEAR },
		{ "%a %b %d", MOMENT_NO_YEAR },
	};
	static const char *const days_ago[] = { "today", "yesterday" };

	for (size_t i = 0; i < ARRAY_COUNT(dates); i++) {
		struct tm parts = { 0 };
		const char *rest = strptime(text, dates[i].format, &parts);

		if (rest) {
			moment->parts = parts;
			moment->kind = dates[i].kind;
			return rest + (*rest == 'T');
		}
	}
	for (size_t days = 0; days < ARRAY_COUNT(days_ago); days++) {
		if (strncasecmp(text, days_ago[days], strlen(days_ago[days])) != 0)
			continue;
		struct tm *day = &moment->parts;

		localtime_r(&(time_t){ time(NULL) }, day);
		*day = (struct tm){ .tm_year = day->tm_year,
				    .tm_mon = day->tm_mon,
				    .tm_mday = day->tm_mday - (int)days };
		timegm(day);
		moment->kind = MOMENT_DATED;
		return text + strlen(days_ago[days]);
	}
	moment->kind = MOMENT_NO_DAY;
	return text;
}

/* Returns what follows the time of day, or NULL. */
static const char *take_clock(const char *text, struct moment *moment)
{
	struct tm *parts = &moment->parts;
	const char *rest = strptime(text, " %H:%M", parts);

	if (rest && *rest == ':' && (rest = strptime(rest, ":%S", parts)))
		rest = take_fraction(rest, &moment->ns);
	if (!rest || parts->tm_hour > 12)
		return rest;
	const char *half = rest + strspn(rest, " ");
	bool afternoon = !strncasecmp(half, "pm", 2);

	if (!afternoon && strncasecmp(half, "am", 2) != 0)
		return rest;
	parts->tm_hour = parts->tm_hour % 12 + (afternoon ? 12 : 0);
	return half + 2;
}

/* date(1) puts the year last. Returns the length of what comes before it. */
static size_t take_year(const char *text, struct moment *moment)
{
	const char *last_word = strrchr(text, ' ');
	uint64_t year;

	if (moment->kind != MOMENT_NO_YEAR || !last_word || !parse_uint(last_word + 1, &year) ||
	    year > YEAR_MAX)
		return strlen(text);
	moment->kind = MOMENT_DATED;
	moment->parts.tm_year = (int)year - 1900;
	return (size_t)(last_word - text);
}

static int64_t wall_now(void)
{
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	return now.tv_sec * NS_PER_S + now.tv_nsec;
}

/* "now", "90s ago" or "10 minutes ago". */
static bool parse_ago(const char *text, int64_t *wall)
{
	static const struct {
		const char *word;
		int64_t seconds;
	} units[] = {
		{ "seconds", 1 }, { "minutes", 60 }, { "hours", 3600 }, { "days", DAY_SECONDS }
	};
	size_t digits = strspn(text, "0123456789.");
	AUTO(free) char *number = memory_copy_text(text, digits);
	const char *unit = text + digits + strspn(text + digits, " ");
	size_t length = strcspn(unit, " ");
	struct error ignored;
	int64_t ns;

	*wall = wall_now();
	if (!length || strcmp(unit + length, " ago") != 0 ||
	    parse_duration(number, &ns, &ignored) < 0)
		return !strcmp(text, "now");
	for (size_t i = 0; i < ARRAY_COUNT(units); i++) {
		if (!strncmp(unit, units[i].word, length) && ns < *wall / units[i].seconds) {
			*wall -= ns * units[i].seconds;
			return true;
		}
	}
	return false;
}

/* A zone's letters are known only for UTC and for the local one. */
static int parse_zone(const char *text, struct moment *moment, struct error *err)
{
	struct tm zone = { 0 };

	tzset();
	if (!*text || !strcmp(text, tzname[0]) || !strcmp(text, tzname[1]))
		return 0;
	const char *rest = strptime(text, "%z", &zone);

	if (!(rest && !*rest) && strcasecmp(text, "UTC") != 0 && strcasecmp(text, "GMT") != 0)
		return error_usage(err,
				   "'%s' is not a time zone like UTC or +02:00 (for one by name, "
				   "set TZ, as in TZ=Europe/Paris)",
				   text);
	moment->zoned = true;
	moment->zone_seconds = zone.tm_gmtoff;
	return 0;
}

int moment_parse(struct moment *moment, const char *text, struct error *err)
{
	*moment = (struct moment){ .text = text };
	if (!text)
		return 0;
	moment->kind = *text == '@' ? MOMENT_EPOCH : MOMENT_OFFSET;
	if (parse_duration(text + (*text == '@'), &moment->ns, err) == 0) {
		/* A selection takes a wall-clock time of 0 for none. */
		if (moment->kind == MOMENT_EPOCH)
			moment->ns = MAX(moment->ns, 1);
		return 0;
	}
	if (parse_ago(text, &moment->ns)) {
		moment->kind = MOMENT_EPOCH;
		return 0;
	}
	moment->ns = 0;
	const char *rest = take_date(text + strspn(text, " "), moment);

	if (*rest || moment->kind == MOMENT_NO_DAY)
		rest = take_clock(rest, moment);
	if (!rest)
		return error_usage(err,
				   "'%s' is not a time like 1s or 250ms from the start, or like "
				   "02:55 or '2026-03-14 02:55:10'",
				   text);
	AUTO(free) char *zone = memory_copy_text(rest, take_year(rest, moment));

	return parse_zone(zone + strspn(zone, " "), moment, err);
}

static int by_value(const void *a, const void *b)
{
	return COMPARE(*(const int64_t *)a, *(const int64_t *)b);
}

/* mktime makes some time of any, so only one that comes back as it went in is real. */
static void add_instants(struct instants *instants, const struct moment *moment, struct tm wanted)
{
	if (wanted.tm_year <= 70 || wanted.tm_year + 1900 > YEAR_MAX)
		return;
	for (int summer = 0; summer <= !moment->zoned; summer++) {
		struct tm made = wanted;

		made.tm_isdst = summer;
		time_t seconds =
			moment->zoned ? timegm(&made) - moment->zone_seconds : mktime(&made);

		if (made.tm_isdst == summer && made.tm_mday == wanted.tm_mday &&
		    made.tm_hour == wanted.tm_hour && made.tm_min == wanted.tm_min)
			*VECTOR_ADD(instants->all) = seconds * NS_PER_S + moment->ns;
	}
}

/* Those that it may mean from `first` to `last`, and the nearest on either side. */
static struct instants instants_near(const struct moment *moment, int64_t first, int64_t last)
{
	struct instants instants = { 0 };
	struct tm parts = moment->parts, day;
	time_t last_day = last / NS_PER_S + 2 * (time_t)DAY_SECONDS;
	time_t first_day = MAX(first / NS_PER_S, last_day - DAYS_MAX * (time_t)DAY_SECONDS);

	if (moment->kind == MOMENT_EPOCH)
		*VECTOR_ADD(instants.all) = moment->ns;
	if (moment->kind == MOMENT_DATED)
		add_instants(&instants, moment, parts);
	for (int years = -2; moment->kind == MOMENT_NO_YEAR && years <= 1; years++) {
		parts.tm_year = gmtime_r(&last_day, &day)->tm_year + years;
		add_instants(&instants, moment, parts);
	}
	for (time_t at = first_day - 2 * (time_t)DAY_SECONDS;
	     moment->kind == MOMENT_NO_DAY && at <= last_day; at += DAY_SECONDS) {
		gmtime_r(&at, &day);
		parts.tm_year = day.tm_year;
		parts.tm_mon = day.tm_mon;
		parts.tm_mday = day.tm_mday;
		add_instants(&instants, moment, parts);
	}
	VECTOR_SORT(instants.all, by_value);
	return instants;
}

static bool is_wall(const struct moment *moment)
{
	return moment->kind > MOMENT_OFFSET;
}

/* Where a window that begins at `since` ends; or 0 if `until` is not after it. */
static int64_t end_after(const struct moment *until, int64_t since)
{
	AUTO_VALUE(instants_free) struct instants ends = instants_near(until, since, since);

	for (size_t i = 0; i < ends.all.count; i++)
		if (ends.all.items[i] > since)
			return ends.all.items[i];
	return 0;
}

struct choice {
	struct stretch_on_wall {
		int64_t first, last;
	} best, earlier;  /* `earlier` is another that the trace has too, or is zero */
	int64_t distance; /* of the best from the trace */
};

static void consider(struct choice *choice, struct stretch_on_wall candidate,
		     struct stretch_on_wall covered)
{
	int64_t distance = MAX(0, MAX(wrapping_sub(covered.first, candidate.last),
				      wrapping_sub(candidate.first, covered.last)));

	if (distance > choice->distance)
		return;
	if (!choice->distance)
		choice->earlier = choice->best;
	choice->best = candidate;
	choice->distance = distance;
}

static int choose(const struct moment *since, const struct moment *until,
		  struct stretch_on_wall covered, bool end_is_known, struct choice *choice,
		  struct error *err)
{
	const struct moment *lead = is_wall(since) ? since : until;
	AUTO_VALUE(instants_free)
	struct instants starts = instants_near(lead, covered.first, covered.last);

	if (!starts.all.count)
		return error_usage(err, "there is no such time as '%s'", lead->text);
	*choice = (struct choice){ .distance = INT64_MAX };
	for (size_t i = 0; i < starts.all.count; i++) {
		struct stretch_on_wall candidate = { starts.all.items[i], starts.all.items[i] };

		if (lead == since && is_wall(until))
			candidate.last = end_after(until, candidate.first);
		bool too_long = since->kind == MOMENT_NO_DAY && until->kind != MOMENT_NO_DAY &&
				candidate.last - candidate.first > DAY_NS;

		if (!candidate.last || too_long)
			continue;
		/* The trace may go on for any time, so the first that is not over is in it. */
		if (!end_is_known &&
		    candidate.last + (is_wall(until) ? 0 : EARLY_NS) > covered.first) {
			*choice = (struct choice){ .best = candidate };
			break;
		}
		consider(choice, candidate, covered);
	}
	if (choice->distance == INT64_MAX)
		return error_usage(err, "there is no '%s' after '%s'", until->text, lead->text);
	return 0;
}

static struct stretch_on_wall covered_by(const struct trace *trace)
{
	const struct trace_info *info = &trace->info;
	int64_t now = wall_now();

	if (!info->live)
		return (struct stretch_on_wall){
			info->wall_start, trace_wall_time(trace, MAX(info->start, info->end))
		};
	return (struct stretch_on_wall){ now, now };
}

static int refuse_uncovered(const struct trace *trace, struct stretch_on_wall covered,
			    int64_t asked, struct error *err)
{
	if (trace->info.live)
		return error_usage(err, "--until: %s has passed", wall_text(asked).text);
	error_set(err, "the trace does not reach %s: it begins at %s", wall_text(asked).text,
		  wall_text(covered.first).text);
	if (trace->info.surveyed)
		error_append(err, " and ends at %s", wall_text(covered.last).text);
	return -1;
}

int moments_select(const struct moment *since, const struct moment *until, struct trace *trace,
		   struct selection *selection, struct error *err)
{
	struct choice choice = { 0 };

	if (until->kind == MOMENT_OFFSET && !until->ns)
		return error_usage(err, "--until: it must be more than 0");
	if (since->kind == MOMENT_OFFSET)
		selection->since_ns = since->ns;
	if (until->kind == MOMENT_OFFSET)
		selection->until_ns = until->ns;
	if (!is_wall(since) && !is_wall(until))
		return 0;
	if (!trace->info.live && !trace->info.wall_start)
		return error_set(
			err,
			"this trace does not say when it was made, so it has no '%s' (give "
			"a time from its start, like 1.5s)",
			is_wall(since) ? since->text : until->text);
	struct stretch_on_wall covered = covered_by(trace);

	if (choose(since, until, covered, !trace->info.live && trace->info.end != TIME_MIN, &choice,
		   err) < 0)
		return -1;
	if (is_wall(since))
		selection->since_wall = choice.best.first;
	if (is_wall(until))
		selection->until_wall = choice.best.last;
	if ((is_wall(until) && choice.best.last <= covered.first) ||
	    (is_wall(since) && trace->info.surveyed && choice.best.first > covered.last))
		return refuse_uncovered(trace, covered, choice.best.first, err);
	if (choice.earlier.first)
		trace_warn(trace,
			   "the trace has that time more than once, and the last is taken: %s (for "
			   "the one before, give '%s')",
			   wall_text(choice.best.first).text, wall_text(choice.earlier.first).text);
	return 0;
}
