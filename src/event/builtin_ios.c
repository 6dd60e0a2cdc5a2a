/* Describes `ios`. */
#include "event/builtin_ios.h"

const struct field ios_fields[] = {
	{ "id", FIELD_UINT },      { "parent", FIELD_UINT },  { "device", FIELD_DEVICE },
	{ "op", FIELD_STRING },    { "sector", FIELD_UINT },  { "bytes", FIELD_SIZE },
	{ "path", FIELD_STRING },  { "q2d", FIELD_DURATION }, { "d2c", FIELD_DURATION },
	{ "q2c", FIELD_DURATION }, { "error", FIELD_RESULT }, { 0 },
};
