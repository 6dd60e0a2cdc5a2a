/* Looks into an event type. */
#include "event/type.h"

#include <string.h>

int type_field(const struct event_type *type, const char *name)
{
	for (unsigned i = 0; i < type->field_count; i++)
		if (!strcmp(type->fields[i].name, name))
			return (int)i;
	return -1;
}

void type_want(struct event_type *type, uint64_t fields)
{
	if (fields == ALL_FIELDS)
		for (unsigned i = 0; i < type->field_count; i++)
			if (type->fields[i].flags & FIELD_DERIVED)
				fields &= ~BIT(i);
	type->wanted = true;
	type->wanted_fields |= fields;
}
