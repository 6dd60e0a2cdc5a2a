/*
 * --syscall, --slower-than and --failed while capturing: which system calls are kept, and the
 * totals of the others, which become trace.omitted events.
 *
 * This works on the events of either engine, and has the last word. The BPF programs spare it
 * nearly all of the work, by counting calls where they happen (bpf/programs/counters.h). What gets
 * here are the calls that they keep, and those that the recorder must see for another reason.
 *
 * Whether a call is slow or fails is known only later, so its entry waits here, and all other
 * events are held back for as long as the threshold. An engine may give an entry late, and twice.
 */
#pragma once

#include "capture/capture.h"

static inline bool choice_needs_return(const struct call_choice *choice)
{
	return choice->slower_than_ns || choice->failed;
}

static inline bool choice_is_made(const struct call_choice *choice)
{
	return choice->names.count || choice_needs_return(choice);
}

/* An engine tells of a call that is still open at most this long after it has become slow. */
#define OPEN_CALL_NOTICE_NS (100 * INT64_C(1000000))

/* Whether its entries and returns do not pair up one to one, as those of fork and exec. */
bool call_is_irregular(const char *name);

struct call_totals {
	uint64_t calls, errors;
	uint64_t total_ns, max_ns;
	bool timed; /* a call that is left out by its name is only counted */
};

/* Appends a trace.omitted for the calls of one name that returned between `since` and `time`. */
void batch_add_omitted(struct batch *batch, int64_t since, int64_t time, task_info_id task_info,
		       string_id name, const struct call_totals *totals);
/* How long to gather before the next such events, if the last were this many. */
int64_t omitted_period_ns(size_t events);

/* Borrows the choice. */
struct kept_calls *kept_calls_create(struct trace *trace, const struct call_choice *choice);
void kept_calls_destroy(struct kept_calls *kept);
void kept_calls_keep(struct kept_calls *kept);

/*
 * Takes the events of a batch, which are all that there are before `reached`, and leaves in it
 * those that may go on. `ended` says that none will follow. Returns the batch's watermark, which
 * is TIME_MAX once nothing is left.
 */
int64_t kept_calls_run(struct kept_calls *kept, struct batch *batch, int64_t reached, bool ended);
/* Whether the last run left events behind that are due. */
bool kept_calls_behind(const struct kept_calls *kept);
