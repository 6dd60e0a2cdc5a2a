/* Binary search. */
#pragma once

#include "base/language.h"

/*
 * How many of `count` elements meet the condition, in which `index` names the element. Those that
 * do must all come first.
 */
#define COUNT_WHILE(count, index, condition)                                                       \
	({                                                                                         \
		size_t low_ = 0, high_ = (count);                                                  \
		while (low_ < high_) {                                                             \
			size_t index = low_ + (high_ - low_) / 2;                                  \
			if (condition)                                                             \
				low_ = (index) + 1;                                                \
			else                                                                       \
				high_ = (index);                                                   \
		}                                                                                  \
		low_;                                                                              \
	})
