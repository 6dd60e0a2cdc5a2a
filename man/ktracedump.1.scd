ktracedump(1)

# NAME

ktracedump - report ktracer's records, from the kernel or a crash dump

# SYNOPSIS

*ktracedump* [*-D* | *-m* [_dump_]] [*-H*] [*-J* _col_] [*-j* _col_] [*-S* _col_]++
	\[*-a*] [*-g*] [*-A*] [*-f* _col_:_flags_:_regexp_] [*-N*] [*-F*]

# DESCRIPTION

*ktracedump* writes one line for each call that *ktracer*(1) recorded. It does
not consume the buffers, so two runs give the same report. While tracing is on,
it warns, and pauses the tracing for as long as it takes to copy the buffers.

The options are those of HP-UX's ktracedump(1M). Where that manual is not known,
the meaning is ktrail's own: this goes for *-H*, *-J*, *-j*, *-S*, *-a*, *-g*,
*-A* and the list of *-F*. There is no *-X*.

# OPTIONS

*-D*
	Read the running kernel, which needs root. This is the default.

*-m* [_dump_]
	Read a crash dump: that file, or the only one in that folder or the current
	one. It also takes a file that *ktrail export --kernel* saved.

*--instance* _name_
	Read this trace buffer instead of ktracer's; *top* is the top-level one.

*-N*
	Leave out the records.

*-F*
	List the selected functions, whether or not they ran. A dump knows only
	those whose trace points were inserted.

*-f* _col_:_flags_:_regexp_
	Keep the records whose column, shown or not, matches an extended regular
	expression. The flags are *egrep*'s *v*, *i*, *w* and *x*. All filters must
	hold.

*-S* [*-*]_col_
	Sort the records of all CPUs together by a column, in reverse after a dash.
	*-S SeqNum* is time order.

*-J* _col_, *-j* _col_
	Show or hide columns. A column is a name, in any case, or a number, and
	commas separate several.

*-a*, *-g*, *-A*
	Show Nargs, arg0 to arg7 and Args; the globals; all columns.

*-H*
	List the columns.

# REPORT

A header gives the kernel, the clock and the buffers. Each later line begins
with a letter:

[[ *L*
:[ a selected function, with its module, and STOP for a stop function
|  *Q*
:  the number of records, before filters
|  *C*
:  a comment, such as the heading of each CPU's section
|  *F*
:  a column that is shown: number, name, description and format
|  *H*
:  the column titles
|  *T*
:  a record

# COLUMNS

Those with a star are shown by default. No value has a space in it, and *-*
stands for one that the kernel did not record.

[[ 1
:[ H \*
:[ the line's letter
|  2
:  SeqNum
:  place in time order, over all CPUs
|  3
:  ZSeq \*
:  place in its CPU's buffer, from zero
|  4-6
:  Cpu \*, PID \*, TID
:  processor, process and thread
|  7
:  SpnD \*
:  preemption depth, which counts the spinlocks held
|  8-9
:  Caller, COff
:  the calling function, and the offset in it
|  10
:  Function \*
:  the traced function
|  11-12
:  AbsTime, AbsSec
:  the time in ticks, which are nanoseconds, and in seconds
|  13-14
:  ElTime, ElUSec \*
:  ticks and microseconds since the record before it on the same CPU; not the
   time in the function
|  15
:  StkPtr
:  the stack pointer
|  16
:  PSR \*
:  five flags, \_ when clear: *R* a reschedule is due, *N* in an NMI, *H* in a
   hard interrupt, *S* in a softirq, *I* interrupts are enabled
|  17
:  TPR
:  always *-*
|  18-26
:  Nargs, arg0-arg7
:  the number of arguments, and their values
|  27-34
:  SymArg0 \*, SymArg1-7
:  the same as kernel symbols where they are; for x64\_sys\_call, SymArg0 is
   the system call's name
|  35-38
:  global0-3
:  the variables of *ktracer --global*
|  39
:  Comm
:  the task's name
|  40
:  Args
:  the arguments by name and type, with strings

# EXIT STATUS

0 if it was done, 1 if it failed, 2 for wrong usage, 3 if a dump was damaged and
the intact part is reported.

# EXAMPLES

```
ktracedump -D -J Caller -f 'Function::^vfs_' -f 'PID:vx:0'
ktracedump -m /var/crash/202601011200 -S SeqNum | tail -n 40
```

# SEE ALSO

*ktracer*(1), *ktrail*(1), *regex*(7)
