/* Turns a symbol into the name that its programmer wrote. */
#pragma once

/*
 * C++ and Rust are demangled, without parameters. A symbol's version and the suffixes of a
 * compiler's clones, such as ".cold" and ".constprop.0", are dropped. The caller frees the result.
 */
char *demangled(const char *symbol);
