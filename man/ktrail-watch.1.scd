ktrail-watch(1)

# NAME

ktrail-watch - wait for something rare, and show what led to it

# SYNOPSIS

*ktrail watch* *--when* _CONDITION_ [_OPTION_...] [_INPUT_]

# DESCRIPTION

Reads a trace, or the running kernel, until an event or a result meets
_CONDITION_. It prints that cause and the events before it. A command that it
started is ended when it exits.

An I/O that is outstanding past a limit on *q2c*, *q2d* or *d2c* is a hit at
that moment. It is reported when it completes, or else one second later.

A system call that outlasts a limit on *unfinished.duration* is a hit at once.
With a limit on *syscalls.duration* it is a hit when it returns. If it has not
returned one second after the limit, or by the end of a recording, it is reported
as outstanding.

# OPTIONS

*--when* _CONDITION_
	In the language of *--where*.

*--why*
	Explain each hit as *ktrail why* does. Live, this implies *--neighbours*. A
	call that still hangs is explained again when it returns.

*--last* _N_
	How many events to show before a hit, up to 1,000,000. The default is 15.

*--count* _N_
	Stop after this many hits. The default is 1, and 0 never stops.

*--save* _FILE_
	Write the history of each hit, and the whole of its cause, as one recording.
	Nothing is written without a hit.

*--keep* _N_
	If the name after *--save* ends in a slash, it is a folder, in which each hit
	gets a recording of its own. Keep only the newest _N_ of these.

*--after* _TIME_
	With *--save*, go on for this long after each hit.

*-e* _EVENTS_
	The events to show. By default they are the group that the condition is
	about.

The options for input, selection and output are those of *ktrail*(1).

# OUTPUT

In JSON a hit is one object:

*hit*
	Its number, from 1.

*time*
	When the condition came true, in nanoseconds on the trace's clock.

*outstanding*
	Whether the cause is an I/O or a call that had not ended. Its *q2c* and *d2c*,
	or its *duration*, are then the times so far.

*cause*
	The event or result, as *ktrail report* gives it.

*events*
	The events up to *time*, oldest first.

CSV has a row for the cause and for each event. The columns *hit*, *hit_time*
and *role* come before those of *ktrail report*. The role is *cause*,
*outstanding* or *event*.

# EXIT STATUS

0 after a hit, even if there were fewer than *--count*; 1 after a failure; 2 for
wrong usage; 3 if the input was damaged; 4 if it ended with no hit.

# EXAMPLES

```
ktrail watch --when 'ios.q2c > 1s' --live -d /dev/sda
ktrail watch --when 'ios.error != 0' -a --save failed.ktr --after 2s
ktrail watch --when 'syscalls.duration > 100ms' --count 5 trace.ktr
```

# SEE ALSO

*ktrail*(1), *ktrail-script*(1), and _watch.md_ in ktrail's documentation.
