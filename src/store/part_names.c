/* Makes and recognises the names of parts. */
#include "store/part_names.h"

#include <ctype.h>
#include <glob.h>
#include <inttypes.h>

#include "base/buffer.h"

#define DIGITS_MIN 6
#define DIGITS_MAX 12

char *part_path(const char *path, uint64_t number)
{
	return memory_format("%s.%0*" PRIu64, path, DIGITS_MIN, number);
}

/* The dot before the number, or NULL. */
static const char *find_number(const char *name)
{
	const char *found = NULL;

	for (const char *dot = basename(name); (dot = strchr(dot, '.')); dot++) {
		size_t digits = strspn(dot + 1, "0123456789");
		const char *rest = dot + 1 + digits;
		bool packed = *rest == '.' && isalpha((unsigned char)rest[1]) &&
			      !strchr(rest + 1, '.') && strcmp(rest, ".ktr") != 0;

		if (digits >= DIGITS_MIN && digits <= DIGITS_MAX && (!*rest || packed))
			found = dot;
	}
	return found;
}

uint64_t part_number(const char *name)
{
	const char *dot = find_number(name);

	return dot ? strtoull(dot + 1, NULL, 10) : 0;
}

bool parts_are_of_one_series(const char *name, const char *other)
{
	const char *dot = find_number(name), *other_dot = find_number(other);

	if (!dot || !other_dot)
		return false;
	size_t length = (size_t)(dot - basename(name));

	return length == (size_t)(other_dot - basename(other)) &&
	       !memcmp(basename(name), basename(other), length);
}

static int by_value(const void *a, const void *b)
{
	return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

struct part_numbers parts_on_disk(const char *path)
{
	AUTO_VALUE(buffer_free) struct buffer pattern = { 0 };
	struct part_numbers numbers = { 0 };
	glob_t found;

	for (const char *at = path; *at; at++)
		buffer_printf(&pattern, "%s%c", strchr("*?[\\", *at) ? "\\" : "", *at);
	buffer_add_string(&pattern, ".[0-9]*");
	if (glob(buffer_string(&pattern), GLOB_NOSORT, NULL, &found) != 0)
		return numbers;
	for (size_t i = 0; i < found.gl_pathc; i++) {
		uint64_t number = part_number(found.gl_pathv[i]);
		AUTO(free) char *name = part_path(path, number);

		if (number && !strcmp(basename(name), basename(found.gl_pathv[i])))
			*VECTOR_ADD(numbers.all) = number;
	}
	globfree(&found);
	VECTOR_SORT(numbers.all, by_value);
	return numbers;
}

void part_numbers_free(struct part_numbers *numbers)
{
	VECTOR_FREE(numbers->all);
}
