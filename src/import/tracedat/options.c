/* The options that describe a recording. One that is unknown or malformed changes nothing. */
#include "base/units.h"
#include "import/tracedat/file.h"

#define OPTION_TEXT_MAX 1024
#define LAST_BOOT_TEXT_MAX (64 << 10)

static char *text_up_to(struct cursor body, size_t limit)
{
	size_t size = MIN(cursor_left(&body), limit);

	return memory_copy_text((const char *)body.at, strnlen((const char *)body.at, size));
}

static char *text_of(struct cursor body)
{
	return text_up_to(body, OPTION_TEXT_MAX);
}

char *dat_chosen_clock(struct cursor text)
{
	AUTO(free) char *all = text_of(text);
	const char *open = strchr(all, '[');

	return open ? memory_copy_text(open + 1, strcspn(open + 1, "]")) : NULL;
}

static uint64_t number_after(const char *text, const char *label)
{
	const char *at = strstr(text, label);

	return at ? strtoull(at + strlen(label), NULL, 10) : 0;
}

/* A CPU's `stats` file, or the name of the instance whose CPUs follow. */
static void add_stats(struct dat_file *file, const char *text)
{
	static const char label[] = "Buffer: ";
	const char *name = strstr(text, label);

	if (name && file->stats_names.count < DAT_BUFFERS_MAX) {
		name += strlen(label);
		*VECTOR_ADD(file->stats_names) = memory_copy_text(name, strcspn(name, "\n"));
	} else if (strstr(text, "CPU: ") && file->stats.count < DAT_STREAMS_MAX) {
		*VECTOR_ADD(file->stats) = (struct dat_stats){
			(unsigned)file->stats_names.count,
			(unsigned)number_after(text, "CPU: "),
			number_after(text, "entries: ") + number_after(text, "read events: "),
		};
	}
}

static void keep_first(char **place, char *text)
{
	if (*place)
		free(text);
	else
		*place = text;
}

void dat_apply_option(struct dat_file *file, unsigned id, struct cursor body)
{
	AUTO(free) char *text = text_of(body);
	uint32_t first, second;

	switch (id) {
	case DAT_DATE:
		file->time_offset_ns += strtoull(text, NULL, 0) * NS_PER_US;
		file->dated = true;
		break;
	case DAT_OFFSET:
		file->time_offset_ns += strtoull(text, NULL, 0);
		break;
	case DAT_CPU_STATS:
		add_stats(file, text);
		break;
	case DAT_CLOCK:
		keep_first(&file->clock, dat_chosen_clock(body));
		/* The one sign of the machine in a file without its uname. */
		if (strstr(text, "x86-tsc"))
			file->abi.arch = &arch_x86;
		break;
	case DAT_UNAME:
		keep_first(&file->uname, TAKE(text));
		break;
	case DAT_VERSION:
		keep_first(&file->recorder, TAKE(text));
		break;
	case DAT_LAST_BOOT:
		keep_first(&file->last_boot, text_up_to(body, LAST_BOOT_TEXT_MAX));
		break;
	case DAT_CPU_COUNT:
		if (cursor_u32(&body, &first) && first <= CPUS_MAX)
			file->cpu_count = MAX(file->cpu_count, first);
		break;
	case DAT_TSC_TO_NS:
		if (cursor_u32(&body, &first) && cursor_u32(&body, &second) && second < 64 &&
		    cursor_left(&body) >= sizeof(uint64_t)) {
			file->tsc_multiplier = first;
			file->tsc_shift = second;
		}
		break;
	default:
		break;
	}
}
