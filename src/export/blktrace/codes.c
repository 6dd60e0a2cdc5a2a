/* Matches types with blktrace's codes by name, since some are defined only as they occur. */
#include "export/blktrace/codes.h"

void blk_types_want(struct pipeline *pipeline)
{
	/* All but block.extent. */
	pipeline_want_matching(pipeline, "block.[!e]*");
}

static bool begins_like(const struct event_type *type, const struct field *fields, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (i >= type->field_count || type->fields[i].kind != fields[i].kind)
			return false;
	return true;
}

/* A file may define these names with any fields, so their kinds are checked too. */
void blk_types_learn(struct blk_type *known, const struct event_type *type)
{
	int command = type_field(type, BLK_COMMAND_FIELD);

	*known = (struct blk_type){ BLK_NO_CODE, -1, (uint8_t)type->field_count };
	if (command >= 0 && type->fields[command].kind == FIELD_BYTES)
		known->command_field = (int8_t)command;
	if (!strcmp(type->name, BLK_MESSAGE_EVENT) &&
	    begins_like(type, blk_message_fields, MESSAGE_FIELDS))
		known->code = BLK_MESSAGE;
	for (unsigned code = BLK_QUEUE; code < BLK_CODES && !known->code; code++)
		if (!strcmp(type->name, blk_actions[code].event) &&
		    begins_like(type, block_fields, BLOCK_SEQUENCE + 1))
			known->code = (uint8_t)code;
}
