/* What each system call does to a file, by ABI and number. */
#pragma once

#include "capture/bpf/settings.h"

/* Fills the table with values of enum call_shape. */
void call_shapes_fill(__u16 shapes[CALL_ABIS][CALL_NUMBERS]);
void sleep_objects_fill(__u8 objects[CALL_ABIS][CALL_NUMBERS]);
