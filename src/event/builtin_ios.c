/* Describes `ios` and `requests`. */
#include "event/builtin_ios.h"

const struct field ios_fields[] = {
	{ "id", FIELD_UINT },
	{ "parent", FIELD_UINT },
	{ "device", FIELD_DEVICE },
	{ "op", FIELD_STRING },
	{ "sector", FIELD_UINT },
	{ "bytes", FIELD_SIZE },
	{ "path", FIELD_STRING },
	{ "q2d", FIELD_DURATION },
	{ "d2c", FIELD_DURATION },
	{ "q2c", FIELD_DURATION },
	{ "error", FIELD_RESULT },
	{ "kind", FIELD_STRING },
	{ "inode", FIELD_UINT, FIELD_QUIET },
	{ "offset", FIELD_INT, FIELD_QUIET },
	{ "submitter_tid", FIELD_INT, FIELD_QUIET },
	{ "slow_device", FIELD_DEVICE },
	{ "slow_time", FIELD_DURATION },
	{ "q2q", FIELD_DURATION, FIELD_QUIET },
	{ "q2a", FIELD_DURATION, FIELD_QUIET },
	{ "q2g", FIELD_DURATION, FIELD_QUIET },
	{ "g2i", FIELD_DURATION, FIELD_QUIET },
	{ "q2m", FIELD_DURATION, FIELD_QUIET },
	{ "i2d", FIELD_DURATION, FIELD_QUIET },
	{ "m2d", FIELD_DURATION, FIELD_QUIET },
	{ 0 },
};

const struct field requests_fields[] = {
	{ "device", FIELD_DEVICE }, { "op", FIELD_STRING },
	{ "sector", FIELD_UINT },   { "bytes", FIELD_SIZE },
	{ "path", FIELD_STRING },   { "q2d", FIELD_DURATION },
	{ "d2c", FIELD_DURATION },  { "q2c", FIELD_DURATION },
	{ "error", FIELD_RESULT },  { "io", FIELD_UINT },
	{ "ios", FIELD_UINT },      { "requeues", FIELD_UINT },
	{ "kind", FIELD_STRING },   { 0 },
};
