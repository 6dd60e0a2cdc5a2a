/* Interns names in a hash table. */
#include "event/names.h"

#include <xxhash.h>

#include "base/escape.h"

static void rebuild_table(struct names *names, size_t size)
{
	free(names->table);
	names->table =
		memset(memory_for_table(size, sizeof(string_id)), 0, size * sizeof(string_id));
	names->table_size = size;
	for (size_t id = 0; id < names->all.count; id++) {
		if (!names->all.items[id].text || names->all.items[id].unlisted)
			continue;
		size_t i = names->all.items[id].hash & (size - 1);

		while (names->table[i])
			i = (i + 1) & (size - 1);
		names->table[i] = (string_id)id + 1;
	}
}

void names_init(struct names *names)
{
	*names = (struct names){ 0 };
	rebuild_table(names, 1024);
	names_add(names, "", 0);
}

void names_free(struct names *names)
{
	for (size_t id = 0; id < names->all.count; id++)
		free(names->all.items[id].text);
	VECTOR_FREE(names->all);
	VECTOR_FREE(names->unused);
	free(names->table);
}

string_id names_add_unlisted(struct names *names, const char *text, size_t length)
{
	string_id id = (string_id)names->all.count;

	if (names->unused.count)
		id = names->unused.items[--names->unused.count];
	length = MIN(length, STRING_LENGTH_MAX);
	*VECTOR_AT(names->all, id) = (struct string){
		.text = memcpy(NEW_ARRAY(char, length + STRING_SLACK), text, length),
		.length = length & 0xffffff,
		.plain = text_is_plain(text, length),
		.unlisted = true,
	};
	names->bytes += length + STRING_SLACK + sizeof(struct string);
	return id;
}

string_id names_add(struct names *names, const char *text, size_t length)
{
	length = MIN(length, STRING_LENGTH_MAX);
	uint32_t hash = (uint32_t)XXH3_64bits(text, length);
	size_t i = hash & (names->table_size - 1);

	for (; names->table[i]; i = (i + 1) & (names->table_size - 1)) {
		const struct string *known = names_get(names, names->table[i] - 1);

		if (known->hash == hash && known->length == length &&
		    !memcmp(known->text, text, length))
			return names->table[i] - 1;
	}
	string_id id = names_add_unlisted(names, text, length);

	names->all.items[id].hash = hash;
	names->all.items[id].unlisted = false;
	names->longest = MAX(names->longest, length);
	names->table[i] = id + 1;
	if (names->all.count * 2 > names->table_size)
		rebuild_table(names, names->table_size * 2);
	return id;
}

void names_sweep(struct names *names)
{
	for (size_t id = STRING_EMPTY + 1; id < names->all.count; id++) {
		struct string *string = &names->all.items[id];

		if (string->text && !string->kept) {
			names->bytes -= string->length + STRING_SLACK + sizeof(struct string);
			free(TAKE(string->text));
			*VECTOR_ADD(names->unused) = (string_id)id;
		}
		string->kept = false;
	}
	rebuild_table(names, names->table_size);
}
