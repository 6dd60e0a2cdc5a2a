/*
 * The event that a handler gets. It is a light userdata whose "address" is the event's serial
 * number, so making one allocates nothing, and one that is kept too long is recognised by its
 * number and leads to no memory at all. Fields are read from the batch when they are asked for.
 */
#include "base/suggest.h"
#include "event/keys.h"
#include "event/stack.h"
#include "script/state.h"
#include "select/patterns.h"

/* Lua holds each string of up to this length once, so that its address can stand for it. */
#define INTERNED_LENGTH_MAX 40
#define CLASH_PREFIX "field_"

/* Lua strings that were made before. All functions here have these tables as upvalues. */
#define NAMES lua_upvalueindex(1)   /* by string_id + 1 */
#define TYPES lua_upvalueindex(2)   /* by type_id + 1 */
#define DEVICES lua_upvalueindex(3) /* by number */
#define ANCHORS lua_upvalueindex(4) /* the keys of script.keys, which must not be collected */
#define UPVALUES 4

/* What a name means on a type: a field's index, or one of these. */
enum {
	PLACE_KEY = FIELDS_MAX, /* plus the common key */
	PLACE_ABSENT = PLACE_KEY + ALL_KEYS,
};

static inline const struct current *check_event(lua_State *lua, const struct script *script)
{
	uintptr_t serial = (uintptr_t)lua_touserdata(lua, 1);

	if (UNLIKELY(serial != script->current.serial || !serial)) {
		luaL_checktype(lua, 1, LUA_TLIGHTUSERDATA);
		luaL_error(lua, "this event's handler has returned (keep ktrail.copy(e) instead)");
	}
	return &script->current;
}

/* Pushes cache[key] and returns true, or pushes nothing. */
static inline bool push_cached(lua_State *lua, int cache, uint64_t key)
{
	if (LIKELY(lua_rawgeti(lua, cache, (lua_Integer)key) != LUA_TNIL))
		return true;
	lua_pop(lua, 1);
	return false;
}

static void push_and_cache(lua_State *lua, int cache, uint64_t key, struct text text)
{
	lua_pushlstring(lua, text.data, text.length);
	lua_pushvalue(lua, -1);
	lua_rawseti(lua, cache, (lua_Integer)key);
}

__attribute__((noinline)) static void push_frames(lua_State *lua, const struct trace *trace,
						  uint64_t value)
{
	const struct stack *stack = stack_of(trace, value);

	lua_createtable(lua, (int)stack->count, 0);
	for (uint32_t i = 0; i < stack->count; i++) {
		const struct string *label = stack_label(trace, stack, i);

		lua_pushlstring(lua, label->text, label->length);
		lua_rawseti(lua, -2, i + 1);
	}
}

__attribute__((noinline)) static void push_list(lua_State *lua, struct text list)
{
	lua_Integer count = 0;

	lua_newtable(lua);
	for (struct text item; list_next(&list, &item);) {
		lua_pushlstring(lua, item.data, item.length);
		lua_rawseti(lua, -2, ++count);
	}
}

__attribute__((cold, noinline)) static void push_device(lua_State *lua, uint64_t device)
{
	char text[NUMBER_ROOM];
	char *end = put_number(text, &script_of(lua)->plain_style, FIELD_DEVICE, device);

	push_and_cache(lua, DEVICES, device, (struct text){ text, (size_t)(end - text) });
}

static inline void push_value(lua_State *lua, const struct batch *batch, enum field_kind kind,
			      uint64_t value)
{
	if (kind == FIELD_STRING || kind == FIELD_SYMBOL) {
		if (!push_cached(lua, NAMES, value + 1))
			push_and_cache(lua, NAMES, value + 1, batch_text(batch, kind, value));
	} else if (kind == FIELD_DEVICE) {
		if (!push_cached(lua, DEVICES, value))
			push_device(lua, value);
	} else if (kind == FIELD_LIST) {
		push_list(lua, batch_text(batch, kind, value));
	} else if (kind_is_blob(kind)) {
		struct text text = batch_text(batch, kind, value);

		lua_pushlstring(lua, text.data, text.length);
	} else if (kind == FIELD_STACK) {
		push_frames(lua, batch->trace, value);
	} else if (kind == FIELD_BOOL) {
		lua_pushboolean(lua, value != 0);
	} else {
		lua_pushinteger(lua, (lua_Integer)value);
	}
}

static inline void push_place(lua_State *lua, const struct current *event, unsigned place)
{
	const struct batch *batch = event->batch;
	const struct event_type *type = event->type;
	struct row row = event->row;
	uint64_t value;

	if (place < PLACE_KEY && row_has(row, place)) {
		push_value(lua, batch, type->fields[place].kind, row_value(row, place));
	} else if (place == PLACE_KEY + KEY_EVENT) {
		if (!push_cached(lua, TYPES, type->id + 1U))
			push_and_cache(lua, TYPES, type->id + 1U,
				       (struct text){ type->name, strlen(type->name) });
	} else if (place >= PLACE_KEY && place < PLACE_ABSENT &&
		   common_key_get(batch, event->index, place - PLACE_KEY, &value)) {
		push_value(lua, batch, common_keys[place - PLACE_KEY].kind, value);
	} else {
		lua_pushnil(lua);
	}
}

/* A field that has a common key's name is reached as field_NAME, as in SQL. */
static int find_place(const struct event_type *type, const char *name)
{
	int key = type_key_find(type, name), field = type_field(type, name);
	size_t prefix = strlen(CLASH_PREFIX);

	if (key >= 0)
		return PLACE_KEY + key;
	if (field < 0 && !strncmp(name, CLASH_PREFIX, prefix))
		return type_field(type, name + prefix);
	return field;
}

/* A name that none of the handler's events has is a mistake, not an absent value. */
static void check_name(lua_State *lua, const struct script *script, const char *name)
{
	const struct handler *handler = &script->handlers.items[script->current.handler];
	struct suggestions near = { .wanted = name };
	struct error err = { 0 };

	for (size_t id = 0; id < script->trace->types.count; id++) {
		const struct event_type *type = script->trace->types.items[id];

		if (!patterns_match(&handler->patterns, type))
			continue;
		if (find_place(type, name) >= 0)
			return;
		for (unsigned i = 0; i < type->field_count; i++)
			suggest(&near, type->fields[i].name);
	}
	for (int key = 0; key < ALL_KEYS; key++)
		suggest(&near, common_keys[key].name);
	error_set(&err, "%s has no field '%s'", script->current.type->name, name);
	suggestions_append(&near, &err);
	luaL_error(lua, "%s", err.text);
}

/* The count of fields is part of it because a type may gain the field that was absent. */
static inline uint64_t key_context(const struct current *event)
{
	return (uint64_t)event->handler << 32 | event->type->field_count << 16 | event->type->id;
}

__attribute__((cold, noinline)) static unsigned learn_key(lua_State *lua, struct script *script)
{
	size_t length;
	const char *name = luaL_checklstring(lua, 2, &length);
	int place = find_place(script->current.type, name);

	if (place < 0) {
		check_name(lua, script, name);
		place = PLACE_ABSENT;
	}
	if (length <= INTERNED_LENGTH_MAX) {
		lua_pushvalue(lua, 2);
		lua_pushboolean(lua, true);
		lua_rawset(lua, ANCHORS);
		*map_at(&script->keys, (uintptr_t)lua_topointer(lua, 2),
			key_context(&script->current)) = (unsigned)place;
	}
	return (unsigned)place;
}

__attribute__((flatten)) static int index_event(lua_State *lua)
{
	struct script *script = script_of(lua);
	const struct current *event = check_event(lua, script);
	const uint64_t *known =
		map_find(&script->keys, (uintptr_t)lua_topointer(lua, 2), key_context(event));

	push_place(lua, event, LIKELY(known) ? (unsigned)*known : learn_key(lua, script));
	return 1;
}

static int refuse_change(lua_State *lua)
{
	return luaL_error(lua, "an event cannot be changed (ktrail.copy(e) can)");
}

static int copy_event(lua_State *lua)
{
	const struct current *event = check_event(lua, script_of(lua));
	const struct event_type *type = event->type;

	lua_createtable(lua, 0, ALL_KEYS + (int)type->field_count);
	for (unsigned key = 0; key < ALL_KEYS; key++) {
		if (key >= COMMON_KEYS && type_field(type, common_keys[key].name) >= 0)
			continue;
		push_place(lua, event, PLACE_KEY + key);
		lua_setfield(lua, -2, common_keys[key].name);
	}
	EACH_BIT(field, row_present(event->row)) {
		const char *name = type->fields[field].name;

		if (type_key_find(type, name) < 0)
			lua_pushstring(lua, name);
		else
			lua_pushfstring(lua, CLASH_PREFIX "%s", name);
		push_place(lua, event, (unsigned)field);
		lua_rawset(lua, -3);
	}
	return 1;
}

static int next_field(lua_State *lua)
{
	luaL_checktype(lua, 1, LUA_TTABLE);
	lua_settop(lua, 2);
	return lua_next(lua, 1) ? 2 : 0;
}

static int pairs_of_event(lua_State *lua)
{
	lua_pushcfunction(lua, next_field);
	copy_event(lua);
	lua_pushnil(lua);
	return 3;
}

static int event_as_line(lua_State *lua)
{
	struct script *script = script_of(lua);
	const struct current *event = check_event(lua, script);
	struct buffer *line = &script->scratch;

	line->size = 0;
	event_lines_add(script->lines, line, event->batch, event->index, event->index + 1);
	lua_pushlstring(lua, line->data, line->size - 1);
	return 1;
}

void event_object_follow_sweep(lua_State *lua, struct script *script)
{
	if (!script->swept)
		return;
	script->swept = false;
	lua_rawgeti(lua, LUA_REGISTRYINDEX, script->names);
	for (lua_pushnil(lua); lua_next(lua, -2);) {
		lua_pop(lua, 1);
		lua_pushvalue(lua, -1);
		lua_pushnil(lua);
		lua_rawset(lua, -4);
	}
	lua_pop(lua, 1);
}

void event_object_install(lua_State *lua)
{
	static const luaL_Reg functions[] = { { "copy", copy_event }, { 0 } };
	static const luaL_Reg metamethods[] = {
		{ "__index", index_event },
		{ "__newindex", refuse_change },
		{ "__pairs", pairs_of_event },
		{ "__tostring", event_as_line },
		{ 0 },
	};
	int library = lua_gettop(lua);

	lua_pushlightuserdata(lua, NULL);
	lua_newtable(lua);
	for (int i = 0; i < UPVALUES; i++)
		lua_newtable(lua);
	lua_pushvalue(lua, -UPVALUES);
	script_of(lua)->names = luaL_ref(lua, LUA_REGISTRYINDEX);
	/* Both sets of functions get the same tables. */
	lua_pushvalue(lua, library);
	for (int i = 0; i < UPVALUES; i++)
		lua_pushvalue(lua, -1 - UPVALUES);
	luaL_setfuncs(lua, functions, UPVALUES);
	lua_pop(lua, 1);
	luaL_setfuncs(lua, metamethods, UPVALUES);
	lua_setmetatable(lua, -2);
	lua_settop(lua, library);
}
