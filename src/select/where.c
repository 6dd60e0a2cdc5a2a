/* Binds a condition to each type once, and evaluates it for each event. */
#include "select/where.h"

#include <fnmatch.h>

#include "base/suggest.h"
#include "base/units.h"
#include "event/codes.h"
#include "event/device_names.h"
#include "event/keys.h"
#include "select/call_filter.h"
#include "select/patterns.h"
#include "select/subject.h"

#define TYPES_NAMED_MAX 6

/* Ordered so that `and` is the minimum, `or` the maximum, and `not` the mirror. */
enum truth {
	IS_FALSE,
	IS_UNKNOWN,
	IS_TRUE
};

/* A test, as it applies to one type. */
struct binding {
	enum {
		BOUND_NOTHING,
		BOUND_CONSTANT,
		BOUND_KEY,
		BOUND_FIELD
	} to;
	uint8_t index; /* the truth, the key or the field */
	enum field_kind kind;
	bool from_start; /* a time with a unit counts from the trace's start */
	__int128 number;
};

struct plan {
	struct binding *bindings; /* by node */
	unsigned field_count;
};

struct verdicts {
	VECTOR(uint8_t) by_name; /* truth + 1 for each string_id, or 0 if not yet known */
	bool held;               /* for some text */
	bool held_when_cut;      /* for a task's name that the kernel has cut short */
};

struct where {
	struct trace *trace;
	struct where_tree tree;
	VECTOR(struct plan) plans;
	struct verdicts *verdicts; /* by node */
	uint8_t *truths;           /* by node */
	struct buffer text;
};

static bool parse_word(const char *text, enum field_kind kind, uint64_t *value)
{
	if (kind == FIELD_BOOL && (!strcmp(text, "true") || !strcmp(text, "false"))) {
		*value = text[0] == 't';
		return true;
	}
	*value = (uint64_t)(kind == FIELD_SIGNAL ? signal_number(text) : errno_number(text));
	return *value;
}

/* A tracepoint's fields and raw arguments have no unit, and so may hold a time. */
static int parse_number(const struct trace *trace, const struct event_type *type, const char *text,
			struct binding *binding, struct error *err)
{
	enum field_kind kind = binding->kind;
	bool negative = *text == '-';
	const char *digits = text + negative;
	uint64_t value;
	int64_t ns;

	if (kind == FIELD_DEVICE) {
		if (device_parse(trace, text, &value, err) < 0)
			return -1;
	} else if (parse_uint(digits, &value)) {
		/* A plain number is in the field's own unit. */
	} else if (parse_word(digits, kind, &value)) {
		negative = *digits == 'E';
	} else if (kind == FIELD_TIME || kind == FIELD_DURATION) {
		if (parse_duration(digits, &ns, err) < 0)
			return -1;
		value = (uint64_t)ns;
		binding->from_start = kind == FIELD_TIME;
	} else if (strchr(digits, 's') && parse_duration(digits, &ns, err) == 0) {
		if (kind != FIELD_HEX && (type->id < BUILTIN_TYPES || binding->to == BOUND_KEY))
			return error_usage(err, "it is not a time, so it cannot be '%s'", text);
		value = (uint64_t)ns;
	} else if (parse_size(digits, &value, err) < 0 ||
		   strspn(digits, "0123456789.") == strlen(digits)) {
		return error_usage(err, "'%s' is not a whole number", text);
	}
	binding->number = negative ? -(__int128)value : value;
	/* Raw arguments are two's complement, so -100 finds AT_FDCWD. */
	if (kind == FIELD_HEX)
		binding->number = (uint64_t)binding->number;
	return 0;
}

/* `order` is how the field compares with the value; for a glob, 0 is a match. */
static enum truth order_satisfies(enum where_op op, int order)
{
	bool holds = order < 0   ? op == WHERE_LESS || op == WHERE_LESS_EQUAL
		     : order > 0 ? op == WHERE_GREATER || op == WHERE_GREATER_EQUAL
				 : op != WHERE_LESS && op != WHERE_GREATER;

	return holds ? IS_TRUE : IS_FALSE;
}

static bool tests_comm(const struct where_node *node)
{
	const char *last_word = strrchr(node->field, '_');

	return !strcmp(last_word ? last_word + 1 : node->field, "comm");
}

static enum truth test_text(struct where *where, const struct where_node *node, struct text text)
{
	where->text.size = 0;
	buffer_add(&where->text, text.data, text.length);
	const char *string = buffer_string(&where->text);
	int order = node->op == WHERE_GLOB ? fnmatch(node->value, string, 0)
					   : strcmp(string, node->value);
	struct verdicts *verdicts = &where->verdicts[node - where->tree.nodes.items];

	if (order && (node->op == WHERE_EQUAL || node->op == WHERE_GLOB) && tests_comm(node) &&
	    comm_is_cut_from(string, node->value)) {
		verdicts->held_when_cut = true;
		order = 0;
	}
	if (!order)
		verdicts->held = true;
	return order_satisfies(node->op, order);
}

/* A field hides a common key of its name only when the event is named too. */
static int bind_test(struct where *where, const struct where_node *node,
		     const struct event_type *type, struct binding *binding, struct error *err)
{
	int key = type_key_find(type, node->field), field = type_field(type, node->field);

	*binding = (struct binding){ BOUND_NOTHING };
	if ((node->event && !pattern_matches(node->event, type)) || (key < 0 && field < 0))
		return 0;
	bool own = field >= 0 && (key < 0 || node->event);
	struct binding bound = { own ? BOUND_FIELD : BOUND_KEY, (uint8_t)(own ? field : key),
				 own ? type->fields[field].kind : common_keys[key].kind };

	if (!own && key == KEY_EVENT) {
		bound.to = BOUND_CONSTANT;
		bound.index = node->op == WHERE_NULL
				      ? IS_FALSE
				      : test_text(where, node,
						  (struct text){ type->name, strlen(type->name) });
	} else if (node->op != WHERE_NULL && !kind_is_name(bound.kind) &&
		   !kind_is_blob(bound.kind)) {
		if (node->op == WHERE_GLOB)
			return error_usage(err, "%s is a number, and ~ is for text", node->field);
		if (parse_number(where->trace, type, node->value, &bound, err) < 0)
			return error_wrap(err, "%s", node->field);
	}
	*binding = bound;
	return 0;
}

static const struct binding *bindings_for(struct where *where, const struct event_type *type)
{
	struct plan *plan = VECTOR_AT(where->plans, type->id);
	struct error ignored;

	if (LIKELY(plan->field_count == type->field_count))
		return plan->bindings;
	plan->field_count = type->field_count;
	RESIZE(plan->bindings, where->tree.nodes.count);
	for (size_t i = 0; i < where->tree.nodes.count; i++)
		if (where_is_test(&where->tree.nodes.items[i]))
			bind_test(where, &where->tree.nodes.items[i], type, &plan->bindings[i],
				  &ignored);
	return plan->bindings;
}

static int check_event_name(struct source *source, const char *name, struct error *err)
{
	if (pattern_check(source, name, err) < 0)
		return -1;
	if (trace_find_type(source->trace, name))
		return 0;
	return error_usage(err, "'%s' is not one event's name (for several, use event ~ GLOB)",
			   name);
}

/* A file may define a tracepoint's type only when its first record comes. */
static int declare_field(struct source *source, const char *name, struct error *err)
{
	AUTO(free) char *pattern = memory_format(".%s", name);

	for (size_t i = 0; i < source->trace->types.count; i++)
		if (type_field(source->trace->types.items[i], name) >= 0)
			return 0;
	if (source->trace->info.live || common_key_find(name) >= 0)
		return 0;
	return source_declare(source, pattern, err);
}

/* A test is good if it makes sense for at least one type. */
static int check_test(struct where *where, struct source *source, const struct where_node *node,
		      struct error *err)
{
	struct suggestions near = { .wanted = node->field };
	bool misfit = false;

	if (node->event && pattern_check(source, node->event, err) < 0)
		return -1;
	if (!node->event && node->op == WHERE_EQUAL && common_key_find(node->field) == KEY_EVENT)
		return check_event_name(source, node->value, err);
	if (!node->event && declare_field(source, node->field, err) < 0)
		return -1;
	for (size_t i = 0; i < where->trace->types.count; i++) {
		const struct event_type *type = where->trace->types.items[i];
		struct binding binding;

		if (bind_test(where, node, type, &binding, err) < 0)
			misfit = true;
		else if (binding.to != BOUND_NOTHING)
			return 0;
		if (!node->event || pattern_matches(node->event, type))
			for (unsigned field = 0; field < type->field_count; field++)
				suggest(&near, type->fields[field].name);
	}
	if (misfit)
		return -1;
	for (int key = 0; key < ALL_KEYS; key++)
		suggest(&near, common_keys[key].name);
	error_usage(err, "%s has %s field '%s'", node->event ? node->event : "no event",
		    node->event ? "no" : "a", node->field);
	return suggestions_append(&near, err);
}

/* A sweep gives the ids of names to others. */
static void forget(void *context)
{
	struct where *where = context;

	for (size_t i = 0; i < where->tree.nodes.count; i++)
		where->verdicts[i].by_name.count = 0;
}

struct where *where_create(struct source *source, const char *text, struct error *err)
{
	AUTO(where_destroy) struct where *where = NEW(struct where);

	where->trace = source->trace;
	if (where_parse(&where->tree, text, err) < 0)
		return NULL;
	where->verdicts = NEW_ARRAY(struct verdicts, where->tree.nodes.count);
	where->truths = NEW_ARRAY(uint8_t, where->tree.nodes.count);
	trace_add_holder(where->trace, forget, where);
	for (size_t i = 0; i < where->tree.nodes.count; i++) {
		const struct where_node *node = &where->tree.nodes.items[i];

		if (where_is_test(node) && check_test(where, source, node, err) < 0)
			return NULL;
	}
	return TAKE(where);
}

void where_destroy(struct where *where)
{
	trace_drop_holder(where->trace, where);
	for (size_t i = 0; i < where->plans.count; i++)
		free(where->plans.items[i].bindings);
	for (size_t i = 0; where->verdicts && i < where->tree.nodes.count; i++)
		VECTOR_FREE(where->verdicts[i].by_name);
	VECTOR_FREE(where->plans);
	where_tree_free(&where->tree);
	buffer_free(&where->text);
	free(where->verdicts);
	free(where->truths);
	free(where);
}

const struct where_tree *where_tree(const struct where *where)
{
	return &where->tree;
}

bool where_can_match(struct where *where, const struct event_type *type)
{
	enum {
		MAY_HOLD = 1,
		MAY_FAIL = 2
	};
	const struct binding *bindings = bindings_for(where, type);
	uint8_t *may = where->truths;

	for (size_t i = 0; i < where->tree.nodes.count; i++) {
		const struct where_node *node = &where->tree.nodes.items[i];
		unsigned both = may[node->left] & may[node->right];
		unsigned either = may[node->left] | may[node->right];

		if (node->op == WHERE_AND)
			may[i] = (both & MAY_HOLD) | (either & MAY_FAIL);
		else if (node->op == WHERE_OR)
			may[i] = (either & MAY_HOLD) | (both & MAY_FAIL);
		else if (node->op == WHERE_NOT)
			may[i] = (may[node->left] & MAY_HOLD) << 1 | may[node->left] >> 1;
		else if (bindings[i].to == BOUND_CONSTANT)
			may[i] = bindings[i].index == IS_TRUE ? MAY_HOLD : MAY_FAIL;
		else
			may[i] = bindings[i].to == BOUND_NOTHING ? 0 : MAY_HOLD | MAY_FAIL;
	}
	return may[where->tree.nodes.count - 1] & MAY_HOLD;
}

uint64_t where_fields(struct where *where, const struct event_type *type)
{
	const struct binding *bindings = bindings_for(where, type);
	uint64_t fields = 0;

	for (size_t i = 0; i < where->tree.nodes.count; i++)
		if (where_is_test(&where->tree.nodes.items[i]) && bindings[i].to == BOUND_FIELD)
			fields |= BIT(bindings[i].index);
	return fields;
}

bool where_by_task(const struct where *where)
{
	for (size_t i = 0; i < where->tree.nodes.count; i++) {
		const struct where_node *node = &where->tree.nodes.items[i];
		int key = where_is_test(node) ? common_key_find(node->field) : -1;

		if (key >= 0 && key != KEY_TIME && key != KEY_CPU && key != KEY_EVENT)
			return true;
	}
	return false;
}

static bool read_key(const struct batch *batch, uint32_t event, enum common_key key,
		     enum where_op op, uint64_t *value)
{
	const struct task_info *subject =
		trace_task_info(batch->trace, event_subject(batch, event));

	if (key == KEY_TIME || key == KEY_CPU)
		return common_key_get(batch, event, key, value);
	if (key != KEY_PID || op == WHERE_NULL)
		return task_key_get(subject, key, value);
	*value = (uint64_t)subject_pid(subject);
	return subject_pid(subject) != ID_UNKNOWN;
}

static enum truth run_test(struct where *where, size_t index, const struct binding *binding,
			   const struct batch *batch, uint32_t event)
{
	const struct where_node *node = &where->tree.nodes.items[index];
	struct row row = batch_row(batch, event);
	uint64_t value = 0;

	if (binding->to == BOUND_NOTHING || binding->to == BOUND_CONSTANT)
		return binding->to == BOUND_NOTHING ? IS_UNKNOWN : binding->index;
	bool present = binding->to == BOUND_KEY
			       ? read_key(batch, event, binding->index, node->op, &value)
			       : row_has(row, binding->index);

	if (node->op == WHERE_NULL || !present)
		return node->op != WHERE_NULL ? IS_UNKNOWN : present ? IS_FALSE : IS_TRUE;
	if (binding->to == BOUND_FIELD)
		value = row_value(row, binding->index);
	if (kind_is_blob(binding->kind))
		return test_text(where, node, batch_text(batch, binding->kind, value));
	if (kind_is_name(binding->kind)) {
		uint8_t *verdict = VECTOR_AT(where->verdicts[index].by_name, value);

		if (!*verdict)
			*verdict =
				1 + test_text(where, node, batch_text(batch, binding->kind, value));
		return *verdict - 1;
	}
	__int128 number = kind_is_signed(binding->kind) ? (__int128)(int64_t)value : value;

	if (binding->from_start)
		number -= where->trace->info.start;
	return order_satisfies(node->op, COMPARE(number, binding->number));
}

bool where_matches(struct where *where, const struct batch *batch, uint32_t event)
{
	const struct binding *bindings =
		bindings_for(where, trace_type(where->trace, batch->type[event]));
	uint8_t *truths = where->truths;

	for (size_t i = 0; i < where->tree.nodes.count; i++) {
		const struct where_node *node = &where->tree.nodes.items[i];

		if (where_is_test(node))
			truths[i] = run_test(where, i, &bindings[i], batch, event);
		else if (node->op == WHERE_AND)
			truths[i] = MIN(truths[node->left], truths[node->right]);
		else if (node->op == WHERE_OR)
			truths[i] = MAX(truths[node->left], truths[node->right]);
		else
			truths[i] = IS_TRUE - truths[node->left];
	}
	return truths[where->tree.nodes.count - 1] == IS_TRUE;
}

static bool is_misspelt_call(const struct where_node *node, struct error *hint)
{
	return node->op == WHERE_EQUAL && !strcmp(node->field, "syscall") &&
	       syscall_name_check(node->value, hint) < 0;
}

void where_explain_start(struct where *where)
{
	struct error hint;

	for (size_t i = 0; i < where->tree.nodes.count; i++)
		if (is_misspelt_call(&where->tree.nodes.items[i], &hint))
			trace_warn(where->trace, "%s", hint.text);
}

static void explain_unseen(struct where *where, const struct where_node *node,
			   const struct verdicts *verdicts)
{
	struct suggestions near = { .wanted = node->value };
	struct error hint;

	if (is_misspelt_call(node, &hint))
		return;
	for (size_t name = 0; name < verdicts->by_name.count; name++)
		if (verdicts->by_name.items[name])
			suggest(&near, trace_string(where->trace, name)->text);
	error_set(&hint, "nothing was selected, and no %s that was tested is '%s'", node->field,
		  node->value);
	if (strpbrk(node->value, "*?"))
		error_append(&hint, " (for a glob, use ~)");
	suggestions_append(&near, &hint);
	trace_warn(where->trace, "%s", hint.text);
}

void where_explain_end(struct where *where, bool any_passed)
{
	for (size_t i = 0; i < where->tree.nodes.count; i++) {
		const struct where_node *node = &where->tree.nodes.items[i];
		const struct verdicts *verdicts = &where->verdicts[i];

		if (verdicts->held_when_cut)
			trace_warn(where->trace,
				   "%s: the kernel keeps %d bytes of a name, so that is '%.*s'",
				   node->value, COMM_BYTES, COMM_BYTES, node->value);
		if (!any_passed && node->op == WHERE_EQUAL && verdicts->by_name.count &&
		    !verdicts->held)
			explain_unseen(where, node, verdicts);
	}
}

void where_say_who_can(struct where *where, struct error *hint)
{
	unsigned count = 0;

	for (size_t id = 0; id < where->trace->types.count && count < TYPES_NAMED_MAX; id++) {
		const struct event_type *type = where->trace->types.items[id];

		if (where_can_match(where, type))
			error_append(hint, "%s%s",
				     count++ ? ", " : " (those that can: ", type->name);
	}
	error_append(hint, count ? ")" : " (no one event has all of its fields)");
}
