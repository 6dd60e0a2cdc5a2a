/* Ranks names by edit distance, with swapped letters counting as one edit. */
#include "base/suggest.h"

#include <string.h>
#include <strings.h>

#define LONGEST 96

static unsigned edit_distance(const char *a, size_t a_length, const char *b, size_t b_length)
{
	unsigned rows[3][LONGEST + 1];

	for (size_t i = 0; i <= a_length; i++) {
		unsigned *row = rows[i % 3], *above = rows[(i + 2) % 3], *older = rows[(i + 1) % 3];

		for (size_t j = 0; j <= b_length; j++) {
			if (!i || !j) {
				row[j] = (unsigned)(i + j);
				continue;
			}
			row[j] = MIN(above[j], row[j - 1]) + 1;
			row[j] = MIN(row[j], above[j - 1] + (a[i - 1] != b[j - 1]));
			if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
				row[j] = MIN(row[j], older[j - 2] + 1);
		}
	}
	return rows[a_length % 3][b_length];
}

void suggest(struct suggestions *near, const char *name)
{
	size_t wanted_length = strlen(near->wanted), length = strlen(name);

	if (wanted_length > LONGEST || length > LONGEST)
		return;
	unsigned distance = edit_distance(near->wanted, wanted_length, name, length);
	bool contains = wanted_length >= 3 && strcasestr(name, near->wanted);

	if (distance > 1 + wanted_length / 4 && !contains)
		return;
	size_t place = 0;

	for (; place < near->count && near->best[place].distance <= distance; place++)
		if (!strcmp(near->best[place].name, name))
			return;
	if (place == ARRAY_COUNT(near->best))
		return;
	near->count = MIN(near->count + 1, ARRAY_COUNT(near->best));
	for (size_t i = near->count - 1; i > place; i--)
		near->best[i] = near->best[i - 1];
	near->best[place].name = name;
	near->best[place].distance = distance;
}

int suggestions_append(const struct suggestions *near, struct error *err)
{
	for (size_t i = 0; i < near->count; i++) {
		bool last = i + 1 == near->count;

		error_append(err, "%s%s%s",
			     !i     ? " (did you mean "
			     : last ? " or "
				    : ", ",
			     near->best[i].name, last ? "?)" : "");
	}
	return -1;
}
