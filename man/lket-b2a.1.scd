lket-b2a(1)

# NAME

lket-b2a - convert an LKET or ktrail trace to text or to a MySQL database

# SYNOPSIS

*lket-b2a* [*-f*] [*-m*] [*-n* 0|1] [*-i* 0|1] [*-a* 0|1] _FILE_...

# DESCRIPTION

Merges LKET's binary per-CPU files (_stpd_cpu\*_) in time order, and writes them
as the SystemTap tool of this name did. The input may also be a _.ktr_ file, or
anything else that *ktrail*(1) reads; it then appears in the layout of October
2006.

# OPTIONS

At least one of *-f* and *-m* is needed.

*-f*
	Write _./lket.out_, replacing it.

*-m*
	Load a new MySQL database, and print its name. The server and the login
	come from the client's option files, *MYSQL_HOST*, *MYSQL_TCP_PORT*,
	*MYSQL_UNIX_PORT* and *MYSQL_PWD*.

*-n* 0|1
	Show the event's name. The default is 1.

*-i* 0|1
	Show its group and hook. The default is 0.

*-a* 0|1
	Show the process's name. The default is 1.

The last three shape the line of the later layouts. Giving one of them selects
that line for an earlier trace too.

# THE TEXT

Eight lines of header are followed by one line an event, in the earlier or the
later form:

```
10.24319 APPNAME: sshd PID:7203 CPU:0 HOOKGRP:2 HOOKID:2 syscall:write,
10.24319 CPU:0 TID:7203, PID:7203, PPID:1, APPNAME:sshd EVT_NAME:syscall.return syscall:write,
```

For an LKET trace the file is the original's byte for byte, oddities included.
The microseconds have no leading zeros, so 10.24319 is 10.024319 seconds. Times
from get_cycles are a thousandth of the true ones. In the earlier form, PID is
the thread. Strings are not escaped, except those of a trace that is not LKET's.

# THE DATABASE

Its name is DB and the local time, as YYYYMMDDhhmmss. Until the load is whole,
its tables are named *incomplete\_*_N_.

*trace_header*
	Major_Ver, Minor_Ver, Big_Endian, Timing_Method, Bits_Width.

*appNameMap*
	pid, pname: a row each time that a process gets a name.

*table_desc*
	table_name, table_desc: which event each of the other tables holds.

_GROUP_\__HOOK_, for each event that occurred
	groupid, hookid, usec, process_id, cpu_id, and then the event's fields. The
	later layouts have thread_id before process_id, and parentprocess_id after
	it. A return, whose hook is even, has entry_usec after cpu_id: the time of
	its entry in the same thread, or 0 if it has none.

*usec* is true microseconds from the start. Numbers are BIGINT, and strings are
MEDIUMBLOB, which holds them whole. A field whose name is taken gets field\_
before it. An event that changes its format goes on in a table with \_2 after
its name.

# EXIT STATUS

0 when done, 1 on failure, 3 if the input was damaged and its intact part was
converted, and 255 for wrong options.

# EXAMPLES

```
ktrail record -e syscall -- make
lket-b2a -m trace.ktr
mysql DB20261023161626 -e 'select * from 2_2 limit 4'
```

# SEE ALSO

*ktrail*(1), *ktrail-sql*(1)
