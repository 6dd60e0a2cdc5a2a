/* Whether this kernel can preempt a tracepoint's program. programs/program.h says why it matters.
 */
#pragma once

#include <bpf/btf.h>

#include "base/language.h"

bool programs_can_be_preempted(const struct btf *kernel);
