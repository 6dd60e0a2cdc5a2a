/* ktrail.ring(): the last N strings that a script added, for speculative tracing. */
#include "script/state.h"

#define RING "ktrail.ring"
#define RING_SIZE_MAX 100000000

/* The strings are in a table, its user value. */
struct ring {
	lua_Integer size, added;
};

static lua_Integer held(const struct ring *ring)
{
	return MIN(ring->added, ring->size);
}

/* Leaves the ring at index 1, an argument at 2, and the ring's table at 3. */
static struct ring *check_ring(lua_State *lua)
{
	struct ring *ring = luaL_checkudata(lua, 1, RING);

	lua_settop(lua, 2);
	lua_getiuservalue(lua, 1, 1);
	return ring;
}

/* 0 is the oldest. */
static void push_item(lua_State *lua, const struct ring *ring, lua_Integer age)
{
	lua_rawgeti(lua, 3, (ring->added - held(ring) + age) % ring->size + 1);
}

static int add(lua_State *lua)
{
	luaL_checkany(lua, 2);
	struct ring *ring = check_ring(lua);

	luaL_tolstring(lua, 2, NULL);
	lua_rawseti(lua, 3, ring->added++ % ring->size + 1);
	return 0;
}

static int items(lua_State *lua)
{
	const struct ring *ring = check_ring(lua);

	lua_createtable(lua, (int)held(ring), 0);
	for (lua_Integer i = 0; i < held(ring); i++) {
		push_item(lua, ring, i);
		lua_rawseti(lua, -2, i + 1);
	}
	return 1;
}

static int print(lua_State *lua)
{
	const struct ring *ring = check_ring(lua);

	for (lua_Integer i = 0; i < held(ring); i++) {
		size_t length;

		push_item(lua, ring, i);
		const char *text = lua_tolstring(lua, -1, &length);

		print_text(script_of(lua), text, length);
		print_text(script_of(lua), "\n", 1);
		lua_pop(lua, 1);
	}
	print_step(lua);
	return 0;
}

static int clear(lua_State *lua)
{
	check_ring(lua)->added = 0;
	return 0;
}

static int length_of(lua_State *lua)
{
	lua_pushinteger(lua, held(check_ring(lua)));
	return 1;
}

static int create(lua_State *lua)
{
	lua_Integer size = luaL_checkinteger(lua, 1);

	luaL_argcheck(lua, size >= 1 && size <= RING_SIZE_MAX, 1, "a ring holds 1 to 100,000,000");
	*(struct ring *)lua_newuserdatauv(lua, sizeof(struct ring), 1) = (struct ring){ size };
	lua_newtable(lua);
	lua_setiuservalue(lua, -2, 1);
	luaL_setmetatable(lua, RING);
	return 1;
}

void ring_install(lua_State *lua)
{
	static const luaL_Reg methods[] = {
		{ "add", add },     { "items", items },     { "print", print },
		{ "clear", clear }, { "__len", length_of }, { 0 },
	};

	luaL_newmetatable(lua, RING);
	luaL_setfuncs(lua, methods, 0);
	lua_pushvalue(lua, -1);
	lua_setfield(lua, -2, "__index");
	lua_pop(lua, 1);
	lua_pushcfunction(lua, create);
	lua_setfield(lua, -2, "ring");
}
