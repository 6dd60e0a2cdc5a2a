/* Registers a script's handlers and timers, and calls them as a batch goes by. */
#include "base/suggest.h"
#include "base/units.h"
#include "script/state.h"
#include "select/missing.h"
#include "select/patterns.h"

#define HANDLERS_MAX 4096
#define TIMERS_MAX 256

static int take_function(lua_State *lua)
{
	luaL_checktype(lua, 2, LUA_TFUNCTION);
	lua_settop(lua, 2);
	return luaL_ref(lua, LUA_REGISTRYINDEX);
}

static struct handler *add_handler(lua_State *lua, enum moment moment)
{
	struct script *script = script_of(lua);

	if (script->loaded)
		luaL_error(lua, "handlers are set while the script loads, before tracing starts");
	if (script->handlers.count >= HANDLERS_MAX)
		luaL_error(lua, "the limit is %d handlers", HANDLERS_MAX);
	int function = take_function(lua);
	struct handler *handler = VECTOR_ADD(script->handlers);

	*handler = (struct handler){ .moment = moment, .function = function };
	return handler;
}

static int refuse(lua_State *lua, const struct error *err)
{
	script_of(lua)->misused = err->usage;
	return luaL_error(lua, "%s", err->text);
}

static void add_pattern(lua_State *lua, struct handler *handler, const char *text, size_t length)
{
	struct script *script = script_of(lua);
	const char *pattern = trace_copy_text(script->trace, text, length);
	struct suggestions near = { .wanted = pattern };
	struct error err = { 0 };

	if (pattern_check(script->setting.source, pattern, &err) == 0) {
		*VECTOR_ADD(handler->patterns) = pattern;
		return;
	}
	suggest(&near, "begin");
	suggest(&near, "end");
	if (near.count && !strstr(err.text, "did you mean")) {
		error_usage(&err, "no event matches '%s'", pattern);
		suggestions_append(&near, &err);
	}
	refuse(lua, &err);
}

static int on(lua_State *lua)
{
	const char *text = luaL_checkstring(lua, 1);
	enum moment moment = !strcmp(text, "begin") ? ON_BEGIN
			     : !strcmp(text, "end") ? ON_END
						    : ON_EVENT;

	luaL_argcheck(lua, text[strspn(text, ", ")], 1, "the pattern is empty");
	struct handler *handler = add_handler(lua, moment);

	while (moment == ON_EVENT && *(text += strspn(text, ", "))) {
		size_t length = strcspn(text, ", ");

		add_pattern(lua, handler, text, length);
		text += length;
	}
	return 0;
}

static int on_result(lua_State *lua)
{
	const char *name = luaL_checkstring(lua, 1);
	const struct event_type *type = trace_find_type(script_of(lua)->trace, name);
	struct error err = { 0 };

	if (type && type->origin)
		return on(lua);
	error_usage(&err, "there is no result '%s', only", name);
	for (type_id id = BUILTIN_EVENTS; id < BUILTIN_TYPES; id++)
		error_append(&err, " %s", trace_type(script_of(lua)->trace, id)->name);
	return refuse(lua, &err);
}

static int every(lua_State *lua)
{
	struct script *script = script_of(lua);
	int64_t interval_ns = check_duration(lua, 1);

	luaL_argcheck(lua, interval_ns >= NS_PER_US, 1,
		      "the least is 1us (a number is nanoseconds: write seconds as \"5s\")");
	if (script->timers.count >= TIMERS_MAX)
		return luaL_error(lua, "the limit is %d timers", TIMERS_MAX);
	int function = take_function(lua);
	bool running = script->now != TIME_MIN;

	*VECTOR_ADD(script->timers) = (struct timer){
		interval_ns, running ? saturating_add(script->now, interval_ns) : TIME_MIN, function
	};
	script->next_due = TIME_MIN;
	return 0;
}

static int now(lua_State *lua)
{
	if (script_of(lua)->now == TIME_MIN)
		return 0;
	lua_pushinteger(lua, script_of(lua)->now);
	return 1;
}

void handlers_install(lua_State *lua)
{
	static const luaL_Reg functions[] = {
		{ "on", on }, { "on_result", on_result }, { "every", every }, { "now", now }, { 0 },
	};

	luaL_setfuncs(lua, functions, 0);
}

/* A derived field costs a stage and more events, so a script pays only if its text names it. */
static void want_type(struct script *script, const struct event_type *type)
{
	for (unsigned i = 0; i < type->field_count; i++)
		if (type->fields[i].flags & FIELD_DERIVED &&
		    strstr(script->code.data, type->fields[i].name))
			pipeline_want(script->setting.pipeline, type->id, BIT(i));
	if (!type->origin || !script->setting.writer)
		return;
	/* A recording holds no results, so it needs all of what they are made from. */
	AUTO(free)
	char *group = memory_copy_text(type->origin->name, strcspn(type->origin->name, "."));

	pipeline_want_matching(script->setting.pipeline, group);
}

void handlers_want(struct script *script)
{
	struct pipeline *pipeline = script->setting.pipeline;

	/* Whole batches keep the event that ended each result, and so its time. */
	pipeline_keep_all(pipeline);
	pipeline_allow_sweeps(pipeline, script->setting.writer);
	if (script->setting.writer && !script->trace->info.live)
		pipeline_want_matching(pipeline, NULL);
	for (type_id id = 0; script->setting.writer && id < BUILTIN_TYPES; id++)
		if (type_is_process(id))
			trace_want(script->trace, id, ALL_FIELDS);
	for (size_t i = 0; i < script->handlers.count; i++) {
		const struct words *patterns = &script->handlers.items[i].patterns;

		for (size_t k = 0; k < patterns->count; k++)
			pipeline_want_matching(pipeline, patterns->items[k]);
		for (type_id id = 0; id < BUILTIN_TYPES; id++)
			if (patterns_match(patterns, trace_type(script->trace, id)))
				want_type(script, trace_type(script->trace, id));
	}
	if (!script->setting.writer)
		return;
	selection_mark_trace(script->setting.selection, script->trace);
	if (!excerpt_is_needed(script->setting.selection, pipeline))
		return;
	script->excerpt = excerpt_create(script->trace, pipeline, script->setting.selection, false);
	excerpt_keep_processes(script->excerpt);
}

static void route_new_types(struct script *script)
{
	while (script->routes.count < script->trace->types.count) {
		const struct event_type *type = script->trace->types.items[script->routes.count];
		struct route *route = VECTOR_ADD(script->routes);

		route->first = (uint32_t)script->routed.count;
		for (uint32_t i = 0; i < script->handlers.count; i++)
			if (patterns_match(&script->handlers.items[i].patterns, type))
				*VECTOR_ADD(script->routed) = i;
		route->count = (uint32_t)script->routed.count - route->first;
	}
}

/* The script's clock runs within --since and --until. */
static struct window clock_window(const struct script *script)
{
	return selection_window(script->setting.selection, script->trace);
}

static void start_clock(struct script *script)
{
	if (script->now != TIME_MIN || script->trace->info.start == TIME_MIN)
		return;
	script->now = window_start(clock_window(script), script->trace);
	for (size_t i = 0; i < script->timers.count; i++)
		script->timers.items[i].due =
			saturating_add(script->now, script->timers.items[i].interval_ns);
}

/* Fires the timers that are due by `time`, earliest first. */
static void run_timers(lua_State *lua, struct script *script, int64_t time)
{
	time = MIN(time, clock_window(script).until);
	while (!script->skipping) {
		struct timer *first = NULL;

		for (size_t i = 0; i < script->timers.count; i++)
			if (!first || script->timers.items[i].due < first->due)
				first = &script->timers.items[i];
		script->next_due = first ? first->due : TIME_MAX;
		if (!first || first->due > time || first->due == TIME_MAX)
			return;
		script->now = first->due;
		first->due = saturating_add(first->due, first->interval_ns);
		lua_rawgeti(lua, LUA_REGISTRYINDEX, first->function);
		lua_pushinteger(lua, script->now);
		lua_call(lua, 1, 0);
	}
}

/* The handlers' functions are on the stack, from index 1. */
static inline void run_route(lua_State *lua, struct script *script, struct route route,
			     uint32_t index)
{
	struct current *current = &script->current;

	current->index = index;
	current->type = trace_type(script->trace, current->batch->type[index]);
	current->row = batch_row(current->batch, index);
	current->serial = ++script->last_serial;
	for (uint32_t i = route.first; i < route.first + route.count; i++) {
		current->handler = script->routed.items[i];
		lua_pushvalue(lua, (int)current->handler + 1);
		lua_pushlightuserdata(lua, (void *)current->serial);
		lua_call(lua, 1, 0);
	}
	current->serial = 0;
}

/* Nothing from after the window may make the recording seem to go on. */
static void save_event(struct script *script, const struct batch *batch, uint32_t event,
		       bool selected, struct window window)
{
	type_id type = batch->type[event];

	if (script->excerpt)
		selected = excerpt_has(script->excerpt, event);
	if (type == EVENT_TRACE_LOST
		    ? gap_touches(window, batch, event)
		    : selected || (type_is_process(type) && batch->time[event] < window.until)) {
		batch_copy(script->saved, batch, event);
		script->saved->time[script->saved->count - 1] =
			MIN(batch->time[event], window.until);
	}
}

int handlers_run_batch(lua_State *lua)
{
	struct script *script = script_of(lua);
	const struct batch *batch = script->current.batch = lua_touserdata(lua, 1);
	const bool *selected = pipeline_selected(script->setting.pipeline);
	struct batch_walk walk = batch_walk(batch);
	bool saving = script->setting.writer;

	lua_settop(lua, 0);
	luaL_checkstack(lua, (int)script->handlers.count + LUA_MINSTACK, NULL);
	for (size_t i = 0; i < script->handlers.count; i++)
		lua_rawgeti(lua, LUA_REGISTRYINDEX, script->handlers.items[i].function);
	event_object_follow_sweep(lua, script);
	route_new_types(script);
	start_clock(script);
	if (script->excerpt)
		excerpt_mark(script->excerpt, batch);
	struct window window = clock_window(script);
	int64_t last = window.until;

	for (uint32_t i; batch_walk_next(&walk, &i);) {
		struct route route = script->routes.items[batch->type[i]];

		if (i < batch->first_result) {
			int64_t time = MIN(batch->time[i], last);

			if (UNLIKELY(time >= script->next_due))
				run_timers(lua, script, time);
			script->now = MAX(script->now, time);
			if (saving)
				save_event(script, batch, i, selected[i], window);
		}
		if (!route.count || !selected[i])
			continue;
		if (UNLIKELY(script->skipping))
			script->skipped++;
		else
			run_route(lua, script, route, i);
	}
	if (script->now != TIME_MIN) {
		int64_t reached = MIN(MIN(batch->watermark, script->trace->info.end), last);

		run_timers(lua, script, reached);
		script->now = MAX(script->now, reached);
	}
	return 0;
}

static int run_moment(lua_State *lua, enum moment moment)
{
	struct script *script = script_of(lua);

	for (size_t i = 0; i < script->handlers.count; i++) {
		if (script->handlers.items[i].moment != moment)
			continue;
		lua_rawgeti(lua, LUA_REGISTRYINDEX, script->handlers.items[i].function);
		lua_call(lua, 0, 0);
	}
	return 0;
}

int handlers_run_begin(lua_State *lua)
{
	start_clock(script_of(lua));
	return run_moment(lua, ON_BEGIN);
}

int handlers_run_end(lua_State *lua)
{
	struct script *script = script_of(lua);

	/* A recording may go on after its last event. */
	if (!script->exited && !script->skipped && script->now != TIME_MIN &&
	    script->setting.source->ended) {
		run_timers(lua, script, script->trace->info.end);
		script->now = MAX(script->now, window_end(clock_window(script), script->trace));
	}
	return run_moment(lua, ON_END);
}
