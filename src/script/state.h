/*
 * What the parts of the Lua binding share. A Lua error is a longjmp, which skips AUTO cleanups,
 * so whatever a function that Lua calls allocates belongs to the script or to Lua.
 */
#pragma once

#include <lauxlib.h>
#include <lua.h>
#include <signal.h>

#include "render/event_lines.h"
#include "script/script.h"
#include "stages/excerpt.h"

/* Why Lua code is being unwound. */
enum halt {
	HALT_NONE,
	HALT_EXIT,
	HALT_INTERRUPT,
	HALT_FAILURE, /* see script.failure */
};

enum moment {
	ON_EVENT,
	ON_BEGIN,
	ON_END,
};

struct handler {
	enum moment moment;
	struct words patterns;
	int function; /* a reference in Lua's registry */
};

struct timer {
	int64_t interval_ns, due; /* `due` is TIME_MIN until the trace's start is known */
	int function;
};

/* The handlers of one type, as a stretch of script.routed. */
struct route {
	uint32_t first, count;
};

/* The event whose handler is running. */
struct current {
	const struct batch *batch;
	const struct event_type *type;
	struct row row;
	uint32_t index, handler;
	uintptr_t serial; /* 0 between events */
};

struct script {
	lua_State *volatile lua;
	struct script_setting setting;
	struct trace *trace;
	struct buffer code, traceback;

	volatile sig_atomic_t halt, skipping, running;
	struct error failure;
	bool loaded, exited, misused;
	int status;

	VECTOR(struct handler) handlers;
	VECTOR(struct route) routes; /* by type */
	VECTOR(uint32_t) routed;
	VECTOR(struct timer) timers;
	int64_t now, next_due;
	struct current current;
	uintptr_t last_serial;
	uint64_t skipped;
	struct map keys; /* see event_object.c */
	int names;       /* a reference to its table of them */
	bool swept;      /* that table is out of date */

	struct style plain_style;
	struct event_lines *lines;
	struct buffer scratch;
	FILE *streams[2]; /* io.stdout and io.stderr */
	unsigned prompt_writes;

	struct excerpt *excerpt; /* where the selected events alone would pair wrongly */
	struct batch *saved;     /* what goes to the writer next */
	VECTOR(struct field) emitted_fields;
	bool warned_of_emit;
};

static inline struct script *script_of(lua_State *lua)
{
	return *(struct script **)lua_getextraspace(lua);
}

/* Each adds its functions to the table `ktrail`, which is on top of the stack. */
void handlers_install(lua_State *lua);
void event_object_install(lua_State *lua);
void printing_install(lua_State *lua);
void table_printing_install(lua_State *lua);
void emit_install(lua_State *lua);
void ring_install(lua_State *lua);
void histogram_object_install(lua_State *lua);
void conversions_install(lua_State *lua);
void halting_install(lua_State *lua);

/* event_object.c. Before a batch: forgets the names whose ids may have been used again. */
void event_object_follow_sweep(lua_State *lua, struct script *script);

/* handlers.c. The last three are run as Lua functions, with one light userdata or none. */
void handlers_want(struct script *script);
int handlers_run_begin(lua_State *lua);
int handlers_run_batch(lua_State *lua);
int handlers_run_end(lua_State *lua);

/* halting.c. Makes every further instruction raise an error; safe in a signal handler. */
void halt_soon(struct script *script, enum halt why);
/* The same, and raises the first. */
int halt_now(lua_State *lua, enum halt why);
void halt_lift(struct script *script);

/* printing.c. Appends text to the output, made harmless, and sends it on when it is time. */
void print_text(struct script *script, const char *text, size_t length);
void print_step(lua_State *lua);
/* Lets the next few writes go out at once. */
void print_promptly(struct script *script);

/* conversions.c. A number of nanoseconds, or a text such as "250ms". */
int64_t check_duration(lua_State *lua, int argument);
/* What the values of a column or a histogram are, by the name that a script gives it, or -1. */
int unit_kind(const char *name);
/* Pushes a value as `report` would show it. */
void push_for_people(lua_State *lua, enum field_kind kind, uint64_t value);

/* Replaces table[name] with `wrapper`, which finds the original as its upvalue 1. */
static inline void wrap_function(lua_State *lua, int table, const char *name, lua_CFunction wrapper)
{
	table = lua_absindex(lua, table);
	lua_getfield(lua, table, name);
	lua_pushcclosure(lua, wrapper, 1);
	lua_setfield(lua, table, name);
}

/* In such a wrapper, replaces the arguments with the original's results. */
static inline void call_wrapped(lua_State *lua)
{
	lua_pushvalue(lua, lua_upvalueindex(1));
	lua_insert(lua, 1);
	lua_call(lua, lua_gettop(lua) - 1, LUA_MULTRET);
}
