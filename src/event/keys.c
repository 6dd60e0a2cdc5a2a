/* Describes the common keys. */
#include "event/keys.h"

const struct field common_keys[ALL_KEYS] = {
	{ "time", FIELD_TIME },    { "cpu", FIELD_UINT },      { "task", FIELD_UINT },
	{ "pid", FIELD_INT },      { "tid", FIELD_INT },       { "comm", FIELD_STRING },
	{ "event", FIELD_STRING }, { "cgroup", FIELD_STRING }, { "container", FIELD_STRING },
};

int common_key_find(const char *name)
{
	for (int key = 0; key < ALL_KEYS; key++)
		if (!strcmp(common_keys[key].name, name))
			return key;
	return -1;
}

int type_key_find(const struct event_type *type, const char *name)
{
	int key = common_key_find(name);

	return key >= COMMON_KEYS && type_field(type, name) >= 0 ? -1 : key;
}
