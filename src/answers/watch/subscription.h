/* Decides which types a trigger's condition is tried on and which are its history, and wants them.
 */
#pragma once

#include "answers/watch/trigger.h"
#include "select/where.h"

struct trigger_subscription {
	const struct trigger_setting *setting;
	struct where *where;
	/* The user's selection without -e, which chooses the history and not the hits. */
	struct selection selection;
	struct selector *selector;
	bool tried[TYPES_MAX];
	/* The pipeline's own interest in new types. */
	void (*next_on_type)(void *context, struct event_type *type);
	void *next_context;
};

/* The subscription must be zeroed, and must not move afterwards. Free it even if this fails. */
int trigger_subscription_init(struct trigger_subscription *subscription,
			      const struct trigger_setting *setting, struct error *err);
void trigger_subscription_free(struct trigger_subscription *subscription);
