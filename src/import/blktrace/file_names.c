/* Reads the names of blktrace files. */
#include "import/blktrace/file_names.h"

#include <ctype.h>
#include <sys/stat.h>

#define MIDDLE ".blktrace."

bool file_name_parse(const char *path, struct file_name *name)
{
	const char *base = strrchr(path, '/');
	const char *middle = strstr(base ? base : path, MIDDLE);
	char *suffix;

	if (!middle || !isdigit((unsigned char)middle[strlen(MIDDLE)]))
		return false;
	unsigned long cpu = strtoul(middle + strlen(MIDDLE), &suffix, 10);

	*name = (struct file_name){ path, (size_t)(middle - path), (unsigned)cpu, suffix };
	return cpu < CPUS_MAX;
}

static int compare_stems(const struct file_name *left, const struct file_name *right)
{
	int order = COMPARE(left->stem_length, right->stem_length);

	return order ? order : memcmp(left->path, right->path, left->stem_length);
}

static int by_stem_and_cpu(const void *a, const void *b)
{
	const struct file_name *left = a, *right = b;
	int order = compare_stems(left, right);

	return order ? order : COMPARE(left->cpu, right->cpu);
}

static char *sibling(const struct file_name *name, unsigned cpu)
{
	return memory_format("%.*s" MIDDLE "%u%s", (int)name->stem_length, name->path, cpu,
			     name->suffix);
}

static void warn_of_missing(struct trace *trace, const struct file_name *name, unsigned cpu,
			    unsigned count)
{
	AUTO(free) char *path = sibling(name, cpu);

	if (count == 1)
		trace_warn(trace, "%s is not among the inputs, so its CPU's events are missing",
			   path);
	else
		trace_warn(trace,
			   "%s and %u more are not among the inputs, so their CPUs' events are "
			   "missing",
			   path, count - 1);
}

/* Only a file on the disk can show that the set goes on past its last name. */
static bool has_successor(const struct file_name *name)
{
	AUTO(free) char *path = sibling(name, name->cpu + 1);
	struct stat status;

	return stat(path, &status) == 0 && status.st_size > 0;
}

void file_names_check(struct trace *trace, struct input *const *inputs, size_t count)
{
	AUTO(free) struct file_name *names = NEW_ARRAY(struct file_name, count);

	for (size_t i = 0; i < count; i++)
		if (!file_name_parse(inputs[i]->name, &names[i]))
			return;
	qsort(names, count, sizeof(*names), by_stem_and_cpu);
	for (size_t i = 0; i < count; i++) {
		const struct file_name *name = &names[i];
		unsigned expected = i && !compare_stems(name - 1, name) ? name[-1].cpu + 1 : 0;

		if (name->cpu > expected)
			warn_of_missing(trace, name, expected, name->cpu - expected);
		if ((i + 1 == count || compare_stems(name, name + 1)) && has_successor(name))
			warn_of_missing(trace, name, name->cpu + 1, 1);
		trace->info.cpus = MAX(trace->info.cpus, name->cpu + 1);
	}
}

void file_name_to_device(struct trace *trace, const char *path, uint64_t device)
{
	const char *slash = strrchr(path, '/'), *base = slash ? slash + 1 : path;
	struct file_name name;

	if (!file_name_parse(base, &name) || !name.stem_length)
		return;
	AUTO(free)
	char *key = memory_format("device.%u,%u", device_major(device), device_minor(device));
	AUTO(free) char *stem = memory_copy_text(base, name.stem_length);

	trace_set_fact(trace, key, stem);
}
