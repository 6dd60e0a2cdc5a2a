# shellcheck shell=bash
# Looks at tracefs from live tests, to be sourced after disks.sh.

T=/sys/kernel/tracing
mountpoint -q $T || mount -t tracefs tracefs $T

# The function behind mkdir(), which Linux 7 has renamed.
MKDIRAT=filename_mkdirat
[[ $(uname -r) == 7.* ]] || MKDIRAT=do_mkdirat
export MKDIRAT

# note NAME COMMAND...: leaves the command's output in NAME, NAME.said and NAME.status.
note() {
	local status=0
	"${@:2}" >"$1" 2>"$1.said" || status=$?
	echo $status >"$1.status"
}

# All that a tracer may leave behind, and the top level's settings; only for guests.
tracing_state() {
	ls $T/instances /run
	cut -d ' ' -f 1 $T/enabled_functions
	cat $T/{dynamic_events,current_tracer,tracing_on,set_event,set_ftrace_filter,trace_options}
}

# Another tracer's instance, with a function, a probe and options of its own; only for guests.
start_other_tracer() {
	mkdir $T/instances/other
	echo 'p:other/sync ksys_sync' >>$T/kprobe_events
	on_exit "rmdir $T/instances/other; echo -:other/sync >>$T/kprobe_events"
	echo vfs_mkdir >$T/instances/other/set_ftrace_filter
	echo function >$T/instances/other/current_tracer
	echo 1 >$T/instances/other/events/other/sync/enable
	echo 0 >$T/instances/other/options/overwrite
	known_calls mkdir /tmp/other$$
}

other_tracer_state() {
	tracing_state
	cat $T/instances/other/{current_tracer,tracing_on,set_event,set_ftrace_filter,trace_options}
	grep -m 1 vfs_mkdir $T/instances/other/trace
}
