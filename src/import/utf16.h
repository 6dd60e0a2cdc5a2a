/* Text in UTF-16, as PowerShell and Notepad save it, as an input in UTF-8. */
#pragma once

#include "base/input.h"

/* Takes the input over if it begins with UTF-16's byte order mark, and else returns it as it is. */
struct input *utf16_decoded(struct input *in);
