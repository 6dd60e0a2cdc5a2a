/*
 * Tables whose rows stand in the files that implement them: commands, importers, stages. The
 * linker gathers the rows, so that a new one is a new file and an optional feature needs no #if.
 */
#pragma once

/* Adds the address of `object` to the table `name`. */
#define REGISTER(name, object)                                                                     \
	static const void *const registered_##object                                               \
		__attribute__((used, section("ktrail_" #name))) = &(object)

/* Declares a table at file scope, for REGISTRY_EACH. It may be empty. */
#define REGISTRY(name)                                                                             \
	extern const void *const __start_ktrail_##name[] __attribute__((weak));                    \
	extern const void *const __stop_ktrail_##name[] __attribute__((weak))

/* Walks a table in no particular order. */
#define REGISTRY_EACH(type, row, name)                                                             \
	for (const type *const *row##_at = (const type *const *)__start_ktrail_##name, *row;       \
	     row##_at != (const type *const *)__stop_ktrail_##name && ((row) = *row##_at, 1);      \
	     row##_at++)
