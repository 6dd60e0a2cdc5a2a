/* Describes the common keys. */
#include "event/keys.h"

const struct field common_keys[COMMON_KEYS] = {
	{ "time", FIELD_TIME },    { "cpu", FIELD_UINT }, { "task", FIELD_UINT },
	{ "pid", FIELD_INT },      { "tid", FIELD_INT },  { "comm", FIELD_STRING },
	{ "event", FIELD_STRING },
};

int common_key_find(const char *name)
{
	for (int key = 0; key < COMMON_KEYS; key++)
		if (!strcmp(common_keys[key].name, name))
			return key;
	return -1;
}
