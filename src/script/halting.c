/*
 * Ends Lua code from outside or from within: Ctrl-C, ktrail.exit(), an output that fails.
 *
 * A hook slows every instruction, so the main thread gets one only when it is to stop. From then
 * on each instruction raises an error, which no pcall can hold for long. A signal handler cannot
 * know which coroutine runs, so those carry the hook from their birth.
 */
#include <errno.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "script/state.h"

#define COROUTINE_HOOK_INSTRUCTIONS 1000

static void on_instructions(lua_State *lua, lua_Debug *where)
{
	enum halt why = script_of(lua)->halt;

	if (why)
		halt_now(lua, why);
}

void halt_soon(struct script *script, enum halt why)
{
	lua_State *lua = script->lua;

	script->halt = why;
	if (lua)
		lua_sethook(lua, on_instructions, LUA_MASKCOUNT, 1);
}

int halt_now(lua_State *lua, enum halt why)
{
	halt_soon(script_of(lua), why);
	lua_sethook(lua, on_instructions, LUA_MASKCOUNT, 1);
	return luaL_error(lua, "the script is being stopped");
}

void halt_lift(struct script *script)
{
	script->halt = HALT_NONE;
	script->skipping = false;
	lua_sethook(script->lua, NULL, 0, 0);
}

/* Also stands in for os.exit, which would leave the kernel tracing and the output unwritten. */
static int exit_script(lua_State *lua)
{
	struct script *script = script_of(lua);
	lua_Integer status = lua_isboolean(lua, 1) ? !lua_toboolean(lua, 1)
						   : luaL_optinteger(lua, 1, script->status);

	luaL_argcheck(lua, status >= 0 && status <= 255, 1, "a status is 0 to 255");
	script->status = (int)status;
	script->exited = true;
	return halt_now(lua, HALT_EXIT);
}

/* For coroutine.create, and for coroutine.wrap, whose function has the thread as an upvalue. */
static int create_hooked(lua_State *lua)
{
	luaL_checktype(lua, 1, LUA_TFUNCTION);
	call_wrapped(lua);
	if (!lua_isthread(lua, 1))
		lua_getupvalue(lua, 1, 1);
	if (lua_isthread(lua, -1))
		lua_sethook(lua_tothread(lua, -1), on_instructions, LUA_MASKCOUNT,
			    COROUTINE_HOOK_INSTRUCTIONS);
	lua_settop(lua, 1);
	return 1;
}

/* Stands in for os.execute, whose system(3) would make us deaf to Ctrl-C. */
static int execute(lua_State *lua)
{
	struct script *script = script_of(lua);
	const char *argv[] = { "sh", "-c", luaL_optstring(lua, 1, NULL), NULL };
	int status = -1;
	pid_t child;

	if (!argv[2]) {
		lua_pushboolean(lua, true);
		return 1;
	}
	print_promptly(script);
	print_step(lua);
	errno = posix_spawn(&child, "/bin/sh", NULL, NULL, (char *const *)argv, environ);
	if (errno)
		return luaL_execresult(lua, -1);
	while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
		if (script->halt)
			return halt_now(lua, script->halt);
	}
	errno = 0;
	return luaL_execresult(lua, status);
}

void halting_install(lua_State *lua)
{
	static const luaL_Reg own[] = { { "exit", exit_script }, { 0 } };
	static const luaL_Reg os[] = { { "exit", exit_script }, { "execute", execute }, { 0 } };

	luaL_setfuncs(lua, own, 0);
	lua_getglobal(lua, "os");
	luaL_setfuncs(lua, os, 0);
	lua_getglobal(lua, "coroutine");
	wrap_function(lua, -1, "create", create_hooked);
	wrap_function(lua, -1, "wrap", create_hooked);
	lua_pop(lua, 2);
}
