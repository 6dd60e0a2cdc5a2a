ktrail-sql(1)

# NAME

ktrail-sql - ask a trace in SQL, or load it into a database

# SYNOPSIS

*ktrail sql* [_QUERY_] [_OPTION_...] [_INPUT_]

*ktrail sql* *--schema* [_INPUT_]

*ktrail export* *--to* *sqlite*|*mysql*|*clickhouse* [_OPTION_...] [_INPUT_]

# DESCRIPTION

*ktrail sql* runs _QUERY_, one or more statements in SQLite's dialect, on the
trace where it lies. Without a query it prompts on a terminal, and otherwise
reads up to 16 MiB of statements from standard input. A trace with loss gives a
warning.

There is a table for each event (*syscall_entry*, or *sched\_\_sched_switch* for
a tracepoint), and *events*, *syscalls*, *calls*, *ios*, *requests*, *tasks* and
*trace_info*. Times are nanoseconds. ktrail adds the functions
*percentile*(_x_, _p_), *median*(_x_), *errno_name*(_ret_) and
*signal_name*(_n_).

*ktrail export* writes the same tables to a new SQLite file, a new MySQL
database, or ClickHouse tables that many hosts share.

# OPTIONS

*--schema*
	List the tables and their columns.

The options for input, selection and output are those of *ktrail*(1). These are
for *export*:

*-o* _FILE_
	The SQLite file, which must not exist. The default is _trace.db_.

*--database* _NAME_
	For MySQL it must not exist, and the default is ktrail\_ and the time. For
	ClickHouse the default is ktrail.

*--host* _HOST_, *--port* _PORT_, *--db-user* _USER_
	The server, and who logs in.

*--socket* _FILE_, *--defaults-file* _FILE_
	MySQL's socket, and an option file to read in place of the usual ones.

*--url* _URL_
	ClickHouse's HTTP interface.

*--trace-host* _NAME_
	The *host* of the rows in ClickHouse, in place of the one in the trace.

*--cluster* _NAME_ *--shard-database* _NAME_
	Make ClickHouse's missing tables Distributed ones, over that database on
	each shard of that cluster.

*--tables-only*
	Make ClickHouse's tables and load nothing, as each shard needs once.

# THE PROMPT

A statement ends with a semicolon. Tab completes names, Ctrl-R searches the
history, and Ctrl-C stops a statement.

*.schema* [_GLOB_]
	List tables and their columns.

*.quit*
	Leave, as Ctrl-D does.

# ENVIRONMENT

*MYSQL_HOST*, *MYSQL_TCP_PORT*, *MYSQL_UNIX_PORT*, *MYSQL_PWD*
	Where the MySQL server is, and the password if no option file has one.

*CLICKHOUSE_URL*, *CLICKHOUSE_USER*, *CLICKHOUSE_PASSWORD*
	The same for ClickHouse.

*TMPDIR*
	Where a copy of any input but a plain _.ktr_ file is kept, and the indexes
	of large joins.

# FILES

_~/.ktrail_history_
	The prompt's last 1,000 statements.

_~/.my.cnf_, _~/.netrc_
	Logins for MySQL and for ClickHouse.

# EXIT STATUS

0 when done, 1 on failure, 2 for wrong options or a statement that SQLite does
not accept, and 3 if the trace was damaged and its intact part was used.

# EXAMPLES

```
ktrail sql 'select comm, sum(duration) from syscalls group by 1'
ktrail sql 'select device, percentile(q2c, 99) from ios group by 1' disk.ktr
ktrail export --to mysql --database slow_backup
```

# SEE ALSO

*ktrail*(1), *lket-b2a*(1), *sqlite3*(1)
