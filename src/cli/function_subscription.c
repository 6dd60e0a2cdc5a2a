/* Without this, a condition on `calls` would wait for ever for events that nobody captures. */
#include "cli/function_subscription.h"

int function_subscription_apply(struct reading *reading, bool entries, bool returns,
				struct error *err)
{
	struct capture_request *request = &reading->options->live.request;

	if (!reading->trace->info.live || (!entries && !returns))
		return 0;
	if (!request->functions.count && (returns || !request->stop_at.count))
		return error_usage(err, "no kernel functions are traced (name some with -f)");
	request->function_returns |= returns;
	return 0;
}
