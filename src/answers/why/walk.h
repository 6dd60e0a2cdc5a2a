/*
 * Follows a thread's waits to their causes. While a thread is blocked it takes over what its waker
 * did in that same stretch, and so on down. Each level is cut to the one above, so the parts add up
 * to the whole. A waker ran when it woke its target, so its own sleeps ended earlier: time only
 * goes backwards, and the walk ends. Where a damaged file says otherwise, the time is unknown.
 */
#pragma once

#include "answers/why/evidence.h"
#include "answers/why/explanation.h"

/* Adds the shares of a stretch of a thread's time. One that `is_cut` is judged as a part of more.
 */
void walk_thread(struct evidence *evidence, struct explanation *explanation, task_info_id who,
		 struct window window, bool is_cut);
