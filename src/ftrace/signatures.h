/* A kernel function's arguments and result, from BTF, as far as a probe can fetch them. */
#pragma once

#include "event/builtin.h"

#define ARGUMENTS_IN_REGISTERS 6

struct btf;

/* How a value is shown. The letters begin the names of a probe's fields. */
enum argument_kind {
	ARGUMENT_SIGNED = 'i',
	ARGUMENT_UNSIGNED = 'u',
	ARGUMENT_BITS = 'x',
	ARGUMENT_POINTER = 'p', /* as a kernel symbol, where it is one */
};

/* One register's worth: a struct that is passed in two makes two arguments. */
struct argument {
	char name[48];
	enum argument_kind kind;
	unsigned size; /* in bytes; 0 for the result of a function that has none */
	enum {
		TEXT_NONE,
		TEXT_DIRECT,    /* it points to a string */
		TEXT_IN_MEMBER, /* to a struct that points to one, at `text_offset` */
	} text;
	unsigned text_offset;
};

struct signature {
	struct argument arguments[FUNC_ARGS], result;
	unsigned count;
};

/* Whole registers, named arg0 and so on. */
struct signature signature_unknown(unsigned count);
bool signature_has_text(const struct signature *signature);

/* Gives a module's BTF, or the kernel's for NULL, to outlive the signatures; or NULL. */
typedef const struct btf *btf_source(void *owner, const char *module);

struct signatures *signatures_create(btf_source *source, void *owner);
void signatures_destroy(struct signatures *signatures);
/* Leaves `signature` alone if BTF lacks the function, as it does the compiler's clones. */
bool signatures_find(struct signatures *signatures, const char *module, const char *function,
		     struct signature *signature);
