/* The fields of `ios`. A row is stamped with the time it was queued, and with its owner. */
#pragma once

#include "event/type.h"

enum {
	IOS_ID,
	IOS_PARENT,
	IOS_DEVICE,
	IOS_OP,
	IOS_SECTOR,
	IOS_BYTES,
	IOS_PATH,
	IOS_Q2D,
	IOS_D2C,
	IOS_Q2C,
	IOS_ERROR,
};

extern const struct field ios_fields[];
