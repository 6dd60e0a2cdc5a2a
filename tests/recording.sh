# shellcheck shell=bash
# For live tests that record in the background, to be sourced.

# A read that times out is far cheaper than a sleep process, in an emulated guest.
exec {never}<> <(:)

# wait_until COMMAND...: fails if the last background job ends first.
wait_until() {
	until "$@"; do
		kill -0 $!
		read -r -t 0.05 -u "$never" || true
	done
}

# start_recording FILE ARGUMENT...: returns once events are captured. $! is the recorder.
start_recording() {
	ktrail record -o "$@" &
	wait_until test -s "$1"
}
