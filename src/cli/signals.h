/* Turns signals into flags that loops look at. */
#pragma once

#include <signal.h>

/* From now on SIGINT, SIGTERM and SIGHUP set this flag to their number. The third one kills. */
const volatile sig_atomic_t *signals_catch_stop(void);
/* From now on SIGUSR1 sets this flag, which the caller clears. */
volatile sig_atomic_t *signals_catch_snapshot(void);
/* From now on SIGUSR1 and SIGUSR2, which log rotators send to any daemon, do not kill. */
void signals_survive_user_signals(void);
/* Makes a closed pipe and a file size limit into errors of the write that meets them. */
void signals_soften_writes(void);
