/*
 * Names are entered under the process id. Layout D looks them up by thread id and ignores forks,
 * so there threads and children have none.
 */
#include "export/lket/app_names.h"

static char *name_in(const uint64_t *entry)
{
	return entry ? (char *)(uintptr_t)*entry : NULL;
}

static const char *name_of(const struct app_names *names, int64_t pid)
{
	return name_in(map_find(&names->by_pid, (uint32_t)pid, 0));
}

void app_names_free(struct app_names *names)
{
	MAP_EACH(entry, &names->by_pid)
		free(name_in(&entry->value));
	map_free(&names->by_pid);
}

static struct text text_of(const char *name)
{
	return (struct text){ name, name ? strlen(name) : 0 };
}

static struct text name_given(const struct app_names *names, const struct lket_record *record)
{
	if (record->kind->id != LKET_FORK)
		return lket_record_value(record, "pname").text;
	if (lket_has_pids(names->header))
		return text_of(name_of(names, lket_record_value(record, "ppid").number));
	return record->comm;
}

const char *app_names_update(struct app_names *names, const struct lket_record *record,
			     int32_t *pid)
{
	uint32_t id = record->kind->id;

	if (id != LKET_SNAPSHOT && id != LKET_EXEC && id != LKET_FORK)
		return NULL;
	/* From another format every thread gets its name, so that any process_id finds one. */
	struct lket_value key =
		lket_record_value(record, names->header->layout || id == LKET_EXEC ? "pid" : "tid");
	struct text name = name_given(names, record);

	if (!key.present || !name.data)
		return NULL;
	char *copy = memory_copy_text(name.data, name.length);
	uint64_t *entry = map_at(&names->by_pid, (uint32_t)key.number, 0);

	free(name_in(entry));
	*entry = (uintptr_t)copy;
	*pid = (int32_t)key.number;
	return copy;
}

struct text app_names_find(const struct app_names *names, const struct lket_record *record)
{
	if (record->comm.length)
		return record->comm;
	return text_of(name_of(names, lket_has_pids(names->header) ? record->pid : record->tid));
}
