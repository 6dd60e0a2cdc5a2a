/* The columns of the answer `owners`: the bytes queued on each device, by whom they are for. */
#pragma once

enum owner_column {
	OWNER_DEVICE,
	OWNER_KIND,
	OWNER_REASON,
	OWNER_TASK,
	OWNER_PID,
	OWNER_COMM,
	OWNER_READ,
	OWNER_WRITTEN,
};
