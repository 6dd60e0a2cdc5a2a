ktrail-script(1)

# NAME

ktrail-script - run a Lua script's handlers on the events

# SYNOPSIS

*ktrail script* _SCRIPT.lua_ [_OPTION_...] [_INPUT_]

# DESCRIPTION

Runs a Lua 5.4 script, which sets handlers with *ktrail.on*(),
*ktrail.on_result*() and *ktrail.every*(), and then calls them for the events of
_INPUT_. Live, only what the handlers take is captured. The script has all the
rights of ktrail.

# OPTIONS

*--arg* _WORD_
	Adds a word to *ktrail.args*. _NAME_=_VALUE_ is also found there by its
	name. It may be repeated.

*--save* _FILE_
	Write the events as a recording, with those of *ktrail.emit*(). A live
	capture is kept even if the script fails.

*--format* _FORMAT_
	Applies to what *ktrail.table*() prints.

The options for input, selection and output are those of *ktrail*(1).

# SIGNALS

SIGINT, SIGTERM and SIGHUP end the input, and the handlers for "end" run. Lua
code that is still running a second after the signal is interrupted. A handler
for "end" is interrupted only by a signal that comes after it began.

# EXIT STATUS

What the script gave to *ktrail.exit*(), unless that is 0. Otherwise 0; 1 after
an error in the script, or if it or the reading of a file was interrupted; 2 for
wrong usage, which includes a pattern that matches no event; 3 if the input was
damaged.

# EXAMPLES

```
ktrail script countall.lua trace.ktr
ktrail script topfile.lua --arg comm=cc1 -- make
ktrail script marks.lua --save marked.ktr trace.ktr
```

# FILES

_/usr/share/doc/ktrail/examples/_
	Five scripts about disk I/O.

# SEE ALSO

*ktrail*(1), *ktrail-watch*(1), and _lua.md_ in ktrail's documentation, which
describes the API.
