/* Finds each row's counterpart in the other trace. */
#include "answers/diff/pairs.h"

#include <inttypes.h>

#include "event/device_names.h"

#define SEPARATORS "/:[]"
#define DELETED " (deleted)"
#define EXTENSION_MAX 5

enum side {
	BEFORE,
	AFTER,
	SIDES
};

struct matching {
	const struct answer *answers[SIDES];
	struct trace *trace; /* the later one, which holds the names of both */
	VECTOR(struct answer_row *) rows[SIDES];
	struct map names, parts, patterns; /* sets of a string_id and a side */
	struct buffer text, identity;
};

bool column_names_row(const struct column *column)
{
	if (column->flags & (COLUMN_SUM | COLUMN_MAX | COLUMN_OF_RUN | COLUMN_TEXT_ONLY))
		return false;
	if (column->flags & COLUMN_OF_TASK)
		return !strcmp(column->key, "comm");
	return !(column->flags & COLUMN_LABEL) || kind_is_name(column->kind);
}

bool column_is_compared(const struct column *column)
{
	if (!(column->flags & (COLUMN_SUM | COLUMN_MAX)))
		return false;
	return !(column->flags & COLUMN_TEXT_ONLY) || !strcmp(column->key, "total");
}

static struct answer_row *blank_row(const struct answer *answer)
{
	return memory_new(1, sizeof(struct answer_row) + answer->layout.count * sizeof(uint64_t));
}

/* A file is the same whether or not it had been deleted by then. */
static string_id shared_name(struct matching *matching, const struct string *name)
{
	size_t length = name->length, suffix = strlen(DELETED);

	if (length > suffix && !strcmp(name->text + length - suffix, DELETED))
		length -= suffix;
	return names_add(&matching->trace->names, name->text, length);
}

/* A device's number may change with a boot, so its name decides where both traces have it. */
static uint64_t shared_device(const struct matching *matching, const struct trace *from,
			      uint64_t device)
{
	const struct answer *after = matching->answers[AFTER];
	const char *name = device_name(from, device);
	int column = answer_column(after, "device");

	for (size_t i = 0; name && from != after->trace && i < after->rows.count; i++) {
		uint64_t other = after->rows.items[i]->values[column];
		const char *other_name = device_name(after->trace, other);

		if (other_name && !strcmp(name, other_name))
			return other;
	}
	return device;
}

static void copy_rows(struct matching *matching, enum side side)
{
	const struct answer *answer = matching->answers[side];
	AUTO_VALUE(map_free) struct map devices = { 0 };

	for (size_t i = 0; i < answer->rows.count; i++) {
		struct answer_row *copy = *VECTOR_ADD(matching->rows[side]) = blank_row(answer);

		copy->nulls = answer->rows.items[i]->nulls;
		for (size_t column = 0; column < answer->layout.count; column++) {
			uint64_t value = answer->rows.items[i]->values[column];

			if (column_is_text(&answer->columns[column])) {
				value = shared_name(matching, trace_string(answer->trace, value));
			} else if (answer->columns[column].kind == FIELD_DEVICE) {
				uint64_t *known = map_at(&devices, value, 0);

				if (!*known)
					*known = shared_device(matching, answer->trace, value);
				value = *known;
			}
			copy->values[column] = value;
		}
	}
}

/* Equal for rows with the same names. A device's own name is left out: one trace may lack it. */
static string_id identity_of(struct matching *matching, const struct answer_row *row)
{
	const struct answer *answer = matching->answers[AFTER];

	matching->identity.size = 0;
	for (size_t i = 0; i < answer->layout.count; i++)
		if (column_names_row(&answer->columns[i]) &&
		    strcmp(answer->columns[i].key, "name") != 0)
			buffer_printf(&matching->identity, "%" PRIx64 " ", row->values[i]);
	return trace_name(matching->trace, buffer_string(&matching->identity));
}

static size_t extension_length(const char *part, size_t length)
{
	const char *dot = memrchr(part, '.', length);

	if (!dot || dot == part || (size_t)(part + length - dot) > EXTENSION_MAX)
		return 0;
	return (size_t)(part + length - dot);
}

static void note_parts(struct matching *matching, enum side side, string_id name)
{
	map_at(&matching->names, name, side);
	for (const char *at = trace_string(matching->trace, name)->text; *at;) {
		size_t length = strcspn(at, SEPARATORS);

		map_at(&matching->parts, names_add(&matching->trace->names, at, length), side);
		at += length + (at[length] != '\0');
	}
}

/*
 * The name with `*` for each part that the other side does not know. A made-up part is a number, or
 * keeps its length from run to run, so `*lengths` must be equal too for two patterns to match.
 */
static string_id pattern_of(struct matching *matching, enum side side, string_id name,
			    uint64_t *lengths)
{
	const char *at = trace_string(matching->trace, name)->text;
	struct buffer *pattern = &matching->text;

	*lengths = 0;
	if (map_find(&matching->names, name, !side) || !strpbrk(at, SEPARATORS))
		return name;
	for (pattern->size = 0; *at;) {
		size_t length = strcspn(at, SEPARATORS), kept = length;
		string_id part = names_add(&matching->trace->names, at, length);
		bool is_number = length && strspn(at, "0123456789") == length;

		if (is_number || (length && !map_find(&matching->parts, part, !side))) {
			buffer_add_char(pattern, '*');
			kept = extension_length(at, length);
			*lengths = *lengths * 31 + (is_number ? 0 : length);
		}
		buffer_add(pattern, at + length - kept, kept + (at[length] != '\0'));
		at += length + (at[length] != '\0');
	}
	return trace_name(matching->trace, buffer_string(pattern));
}

static void replace_made_up_names(struct matching *matching, size_t column)
{
	uint64_t lengths;

	map_free(&matching->names);
	map_free(&matching->parts);
	map_free(&matching->patterns);
	for (enum side side = BEFORE; side < SIDES; side++)
		for (size_t i = 0; i < matching->rows[side].count; i++)
			note_parts(matching, side,
				   (string_id)matching->rows[side].items[i]->values[column]);
	for (enum side side = BEFORE; side < SIDES; side++) {
		for (size_t i = 0; i < matching->rows[side].count; i++) {
			string_id name = (string_id)matching->rows[side].items[i]->values[column];
			string_id pattern = pattern_of(matching, side, name, &lengths);

			*map_at(&matching->patterns, pattern, lengths) |= BIT(side);
		}
	}
	for (enum side side = BEFORE; side < SIDES; side++) {
		for (size_t i = 0; i < matching->rows[side].count; i++) {
			uint64_t *name = &matching->rows[side].items[i]->values[column];
			string_id pattern = pattern_of(matching, side, (string_id)*name, &lengths);

			if (*map_at(&matching->patterns, pattern, lengths) & BIT(!side))
				*name = pattern;
		}
	}
}

/* Both rows of a pair get its names, and only one the measures. */
static void add_to_pair(struct pair *pair, enum side side, const struct answer_row *row)
{
	const struct answer *answer = pair->answer;

	answer_fold_row(answer, side == BEFORE ? pair->before : pair->after, row);
	for (size_t i = 0; i < answer->layout.count; i++)
		if (column_names_row(&answer->columns[i]) && row->values[i])
			pair->before->values[i] = pair->after->values[i] = row->values[i];
}

struct pairs pairs_match(const struct answer *before, const struct answer *after)
{
	struct matching matching = { { before, after }, after->trace };
	AUTO_VALUE(map_free) struct map places = { 0 };
	struct pairs pairs = { 0 };

	copy_rows(&matching, BEFORE);
	copy_rows(&matching, AFTER);
	for (size_t i = 0; i < after->layout.count; i++)
		if (column_names_row(&after->columns[i]) && after->columns[i].kind == FIELD_STRING)
			replace_made_up_names(&matching, i);
	for (enum side side = BEFORE; side < SIDES; side++) {
		for (size_t i = 0; i < matching.rows[side].count; i++) {
			AUTO(free) struct answer_row *row = matching.rows[side].items[i];
			uint64_t *place = map_at(&places, identity_of(&matching, row), 0);

			if (!*place) {
				*VECTOR_ADD(pairs.all) =
					(struct pair){ after, blank_row(after), blank_row(after) };
				*place = pairs.all.count;
			}
			add_to_pair(&pairs.all.items[*place - 1], side, row);
		}
		VECTOR_FREE(matching.rows[side]);
	}
	map_free(&matching.names);
	map_free(&matching.parts);
	map_free(&matching.patterns);
	buffer_free(&matching.text);
	buffer_free(&matching.identity);
	return pairs;
}
