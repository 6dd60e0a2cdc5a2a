/* Puts paths together from their names. */
#include "capture/bpf/paths.h"

#include "base/path.h"

void paths_init(struct paths *paths, struct trace *trace, unsigned ring_count)
{
	*paths = (struct paths){ .trace = trace, .slot_count = (size_t)ring_count * PATH_SLOTS };
	paths->slots = NEW_ARRAY(struct sent_path, paths->slot_count);
}

void paths_free(struct paths *paths)
{
	free(paths->slots);
	buffer_free(&paths->text);
}

void paths_keep(const struct paths *paths)
{
	for (size_t i = 0; i < paths->slot_count; i++) {
		trace_keep_name(paths->trace, paths->slots[i].path);
		trace_keep_name(paths->trace, paths->slots[i].path_before);
	}
}

static string_id intern_text(struct paths *paths)
{
	return names_add(&paths->trace->names, buffer_string(&paths->text), paths->text.size);
}

string_id paths_join(struct paths *paths, const char *names, size_t bytes, uint64_t flags)
{
	struct buffer *text = &paths->text;

	text->size = 0;
	if (flags & (PATH_CUT | PATH_BARE))
		buffer_add_char(text, '?');
	for (size_t end = bytes; end;) {
		const char *before = memrchr(names, '\0', end - 1);
		size_t start = before ? (size_t)(before - names) + 1 : 0;

		buffer_add_char(text, '/');
		buffer_add(text, names + start, end - 1 - start);
		end = start;
	}
	if (!bytes)
		buffer_add_char(text, '/');
	return intern_text(paths);
}

void paths_add(struct paths *paths, unsigned ring, const struct path_record *record)
{
	struct sent_path *slot = &paths->slots[(size_t)ring * PATH_SLOTS + path_slot(record->key)];
	string_id path = paths_join(paths, record->names, record->header.detail, record->flags);

	*slot = (struct sent_path){ record->key, slot->key, path, slot->path };
}

string_id paths_resolve(struct paths *paths, unsigned ring, const struct given_name *name,
			size_t size)
{
	string_id base = paths_find(paths, ring, name->base_key);
	size_t length = strnlen(name->text, size);

	if (!length)
		return name->base_key ? base : STRING_EMPTY;
	path_resolve(&paths->text, trace_string(paths->trace, base)->text, name->text, length);
	return intern_text(paths);
}
