/* The `detail` of a RECORD_EXIT: a wait status, and above it this flag. */
#pragma once

#define EXIT_OF_PROCESS 0x10000U /* the thread is the last one, and the status is the process's */
