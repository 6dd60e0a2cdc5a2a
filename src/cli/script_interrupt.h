/*
 * What Ctrl-C does to a script. It ends the input as for any command, and the script gets half a
 * second to catch up. Events after that are skipped, and code that still runs after another half
 * is taken to loop, and interrupted.
 */
#pragma once

#include "script/script.h"

/* Call after signals_catch_stop, whose handlers it goes on calling. NULL lets go of the script. */
void script_interrupt_attach(struct script *script);
/* Forgets a signal that has done its work, so that only a new one interrupts the script. */
void script_interrupt_renew(void);
