/*
 * A condition such as `ret < 0` fits many events. It is tried on those that it names; else on
 * those of -e; else on what is usually there; and only if none of them fits, on any that does.
 */
#include "answers/watch/subscription.h"

#include "select/patterns.h"

static bool is_event_test(const struct where_node *node)
{
	return node->op == WHERE_EQUAL && !node->event && !strcmp(node->field, "event");
}

static bool is_named(const struct trigger_subscription *subscription, const struct event_type *type)
{
	const struct where_tree *tree = where_tree(subscription->where);

	for (size_t i = 0; i < tree->nodes.count; i++) {
		const struct where_node *node = &tree->nodes.items[i];

		if ((node->event && pattern_matches(node->event, type)) ||
		    (is_event_test(node) && !strcmp(node->value, type->name)))
			return true;
	}
	return false;
}

static bool is_usual(const struct trigger_setting *setting, const struct event_type *type)
{
	const struct words *events = &setting->selection->events;
	const struct event_type *event = type->origin ? type->origin : type;

	if (events->count && patterns_match(events, type))
		return true;
	/* An I/O would be a hit twice: by itself and as its request. */
	if (event->id == EVENT_BLOCK_QUEUE && type->origin && type->id != RESULT_IOS)
		return false;
	/* And so would a call: when it returns, and before. */
	if (type->id == RESULT_UNFINISHED)
		return false;
	if (events->count)
		return patterns_match(events, event);
	if (event->id >= BUILTIN_TYPES)
		return !setting->source->trace->info.live;
	return setting->usual_events & BIT(event->id);
}

static bool fits(struct trigger_subscription *subscription, const struct event_type *type)
{
	return where_can_match(subscription->where, type) &&
	       selector_takes(subscription->selector, type);
}

/* The history of a hit is its group: block for `ios`, and a tracepoint by itself. */
static void want_group(struct trigger_subscription *subscription, const struct event_type *event)
{
	const struct trigger_setting *setting = subscription->setting;
	struct trace *trace = setting->source->trace;
	AUTO(free) char *group = memory_copy_text(event->name, strcspn(event->name, "."));
	bool builtin = event->id < BUILTIN_TYPES;

	for (size_t id = builtin ? 0 : event->id; id < (builtin ? BUILTIN_TYPES : event->id + 1U);
	     id++) {
		if (builtin && !pattern_matches(group, trace->types.items[id]))
			continue;
		if (!setting->selection->events.count)
			pipeline_want(setting->pipeline, (type_id)id, ALL_FIELDS);
		if (trigger_saves(setting))
			trace_want(trace, (type_id)id, ALL_FIELDS);
	}
}

static void try_type(struct trigger_subscription *subscription, struct event_type *type)
{
	subscription->tried[type->id] = true;
	type_want(type, ALL_FIELDS);
	type_want(type, where_fields(subscription->where, type) |
				selector_fields(subscription->selector, type));
	want_group(subscription, type->origin ? type->origin : type);
}

/* A call on a file would be a hit twice, too. A condition on the file means the file event. */
static bool yields_to_files(struct trigger_subscription *subscription,
			    const struct event_type *type)
{
	const struct trigger_setting *setting = subscription->setting;
	const struct event_type *read = trace_type(setting->source->trace, EVENT_FILE_READ);

	return type->id == RESULT_SYSCALLS && is_usual(setting, read) && fits(subscription, read) &&
	       where_fields(subscription->where, type) & (BIT(SYSCALLS_PATH) | BIT(SYSCALLS_FD));
}

static bool consider(struct trigger_subscription *subscription, struct event_type *type)
{
	if (fits(subscription, type) &&
	    (is_named(subscription, type) ||
	     (is_usual(subscription->setting, type) && !yields_to_files(subscription, type))))
		try_type(subscription, type);
	return subscription->tried[type->id];
}

static void on_type(void *context, struct event_type *type)
{
	struct trigger_subscription *subscription = context;

	subscription->next_on_type(subscription->next_context, type);
	consider(subscription, type);
}

static int choose_types(struct trigger_subscription *subscription, struct trace *trace,
			struct error *err)
{
	size_t usual = 0, unusual = 0;

	for (size_t id = 0; id < trace->types.count; id++)
		usual += consider(subscription, trace->types.items[id]);
	for (size_t id = 0; !usual && id < trace->types.count; id++) {
		if (fits(subscription, trace->types.items[id])) {
			try_type(subscription, trace->types.items[id]);
			unusual++;
		}
	}
	if (usual || unusual)
		return 0;
	return error_usage(err, "--when: no single event that is selected can meet this condition");
}

int trigger_subscription_init(struct trigger_subscription *subscription,
			      const struct trigger_setting *setting, struct error *err)
{
	struct trace *trace = setting->source->trace;
	const struct words *events = &setting->selection->events;

	subscription->setting = setting;
	subscription->where = where_create(setting->source, setting->condition, err);
	if (!subscription->where)
		return error_wrap(err, "--when");
	where_explain_start(subscription->where);
	subscription->selection = *setting->selection;
	subscription->selection.events = (struct words){ 0 };
	subscription->selector = selector_create(setting->source, &subscription->selection, err);
	if (!subscription->selector || choose_types(subscription, trace, err) < 0)
		return -1;
	pipeline_keep_all(setting->pipeline);
	pipeline_want_loss(setting->pipeline);
	for (size_t i = 0; i < events->count; i++)
		pipeline_want_matching(setting->pipeline, events->items[i]);
	for (type_id id = 0; trigger_saves(setting) && id < BUILTIN_TYPES; id++)
		if (type_is_process(id))
			trace_want(trace, id, ALL_FIELDS);
	subscription->next_on_type = trace->on_type;
	subscription->next_context = trace->on_type_context;
	trace->on_type = on_type;
	trace->on_type_context = subscription;
	return 0;
}

void trigger_subscription_free(struct trigger_subscription *subscription)
{
	if (subscription->next_on_type) {
		subscription->setting->source->trace->on_type = subscription->next_on_type;
		subscription->setting->source->trace->on_type_context = subscription->next_context;
	}
	if (subscription->selector)
		selector_destroy(subscription->selector);
	if (subscription->where)
		where_destroy(subscription->where);
}
