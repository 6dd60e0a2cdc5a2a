/* Parses registration records, and payloads by what they said. */
#include "import/lket/kinds.h"

void lket_kinds_free(struct lket_kinds *kinds)
{
	for (size_t id = 0; id < kinds->by_id.count; id++)
		if (kinds->by_id.items[id])
			lket_kind_destroy(kinds->by_id.items[id]);
	VECTOR_FREE(kinds->by_id);
}

struct lket_kind *lket_kinds_get(struct lket_kinds *kinds, uint32_t id)
{
	struct lket_kind **kind = VECTOR_AT(kinds->by_id, id);

	if (!*kind) {
		*kind = NEW(struct lket_kind);
		**kind = (struct lket_kind){ .id = id, .number = kinds->count++, .version = 1 };
	}
	return *kind;
}

/* By prefix, since LKET registers one of its own fields as INT8b. Returns -1 if it is unknown. */
static int width_of(const char *token)
{
	static const char *const names[] = { "STRING", "INT8", "INT16", "INT32", "INT64" };

	for (size_t i = 0; i < ARRAY_COUNT(names); i++)
		if (!strncasecmp(token, names[i], strlen(names[i])))
			return (1 << i) / 2;
	return -1;
}

static const char *after_colon(const char *list)
{
	list += strcspn(list, ":");
	return list + (*list == ':');
}

static int parse_fields(struct lket_kind *to, struct cursor payload, struct error *err)
{
	const char *types = "", *names = "";

	if (cursor_left(&payload) &&
	    (!cursor_string(&payload, &types) || (*types && !cursor_string(&payload, &names))))
		return error_set(err, "its text has no end");
	for (; *types; types = after_colon(types), names = after_colon(names)) {
		if (width_of(types) < 0)
			return error_set(err, "it has the unknown type '%.*s'",
					 (int)MIN(strcspn(types, ":"), 20), types);
		if (!*names)
			return error_set(err, "it has more types than names");
		lket_kind_add_field(to, names, strcspn(names, ":"), (unsigned)width_of(types));
	}
	return 0;
}

static void copy_fields(struct lket_kind *to, const struct lket_kind *from, size_t first,
			size_t end)
{
	for (size_t i = first; i < end; i++) {
		const struct lket_field *field = &from->fields.items[i];

		lket_kind_add_field(to, field->name, strlen(field->name), field->width);
	}
}

DEFINE_AUTO(lket_kind_destroy, struct lket_kind)

/* Replaces one of the two formats; of two registrations, the later counts. */
static int register_format(struct lket_kind *kind, bool user, struct cursor payload,
			   struct error *err)
{
	AUTO(lket_kind_destroy) struct lket_kind *draft = NEW(struct lket_kind);

	if (user)
		copy_fields(draft, kind, 0, kind->system_count);
	if (parse_fields(draft, payload, err) < 0)
		return -1;
	size_t system_count = user ? kind->system_count : draft->fields.count;

	if (!user)
		copy_fields(draft, kind, kind->system_count, kind->fields.count);
	if (draft->fields.count > LKET_FIELDS_MAX)
		return error_set(err, "the limit is %d fields", LKET_FIELDS_MAX);
	__typeof__(kind->fields) old = kind->fields;

	kind->fields = draft->fields;
	draft->fields = old;
	kind->system_count = system_count;
	*(user ? &kind->has_user_format : &kind->has_system_format) = true;
	return 0;
}

int lket_kinds_register(struct lket_kinds *kinds, uint32_t id, struct cursor payload,
			struct error *err)
{
	uint8_t group, hook;

	if (id != LKET_DESCRIPTION && id != LKET_SYSTEM_FORMAT && id != LKET_USER_FORMAT)
		return 0;
	if (!cursor_u8(&payload, &group) || !cursor_u8(&payload, &hook))
		return error_set(err, "a registration names no event");
	struct lket_kind *kind = lket_kinds_get(kinds, LKET_ID(group, hook));
	const char *text = (const char *)payload.at;

	if (id == LKET_DESCRIPTION) {
		free(kind->description);
		kind->description = memory_copy_text(text, strnlen(text, cursor_left(&payload)));
	} else if (register_format(kind, id == LKET_USER_FORMAT, payload, err) < 0) {
		return error_wrap(err, "the format of event %u_%u is not used", group, hook);
	}
	kind->version++;
	return 0;
}

static bool decode_value(struct cursor *in, unsigned width, struct lket_value *value)
{
	unsigned shift = 64 - 8 * width;
	uint64_t bits;

	if (!width) {
		if (!cursor_string(in, &value->text.data))
			return false;
		value->text.length = (size_t)((const char *)in->at - value->text.data) - 1;
		return true;
	}
	if (!cursor_uint(in, width, &bits))
		return false;
	value->number = (int64_t)(bits << shift) >> shift;
	return true;
}

/* Fields that the payload is too short for are absent. */
static void decode_fields(struct lket_record *record, struct cursor in, size_t first, size_t end)
{
	bool whole = true;

	for (size_t i = first; i < end; i++) {
		struct lket_value *value = &record->values[i];

		*value = (struct lket_value){ 0 };
		whole = whole && decode_value(&in, record->kind->fields.items[i].width, value);
		value->present = whole;
	}
}

void lket_decode(struct lket_record *record, struct cursor payload, size_t system_size)
{
	const struct lket_kind *kind = record->kind;
	struct cursor system = payload, user = payload;

	cursor_take(&user, system_size, &system);
	decode_fields(record, system, 0, kind->system_count);
	decode_fields(record, user, kind->system_count, kind->fields.count);
	const uint8_t *from = kind->has_system_format ? user.at : system.at;
	const uint8_t *to = kind->has_user_format ? user.at : user.end;

	record->unformatted = (struct text){ (const char *)from, (size_t)(to - from) };
}
