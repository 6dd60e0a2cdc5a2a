# shellcheck shell=bash
# Real systemd in a guest of the test's own. The guest's first process is the test agent, so
# systemd is the first of a new pid namespace. It shares all else, and takes the cgroup tree over.

# Runs a command beside systemd, as systemctl and journalctl must be.
in_systemd() {
	nsenter --target "$(cat /run/systemd.pid)" --pid --mount --wd="$PWD" "$@"
}

# Starts systemd with its journal and nothing else. It outlives the script that started it.
start_systemd() {
	mkdir -p /etc/systemd/system /var/lib /var/log
	# Or else systemd would hide its sockets under a mount of its own.
	mount --bind /run /run
	echo 0123456789abcdef0123456789abcdef >/etc/machine-id
	printf '[Unit]\nWants=systemd-journald.service\n' >/etc/systemd/system/test.target
	printf '[Unit]\nDefaultDependencies=no\n' | tee /etc/systemd/system/{sysinit,basic}.target >/dev/null
	# The packaged targets would pull in udev, mounts and much else by their .wants folders.
	# shellcheck disable=SC2016
	setsid unshare --pid --fork --mount-proc sh -c '
		for wants in /usr/lib/systemd/system/*.wants /usr/lib/systemd/system-generators; do
			mount -t tmpfs tmpfs "$wants"
		done
		container=test exec /usr/lib/systemd/systemd --system --unit=test.target
	' </dev/null >/run/systemd.log 2>&1 &
	local parent=$! deadline=$((SECONDS + 120))
	until [ -S /run/systemd/private ]; do
		kill -0 "$parent" && ((SECONDS < deadline)) || return
		sleep 0.5
	done
	tr -d ' ' <"/proc/$parent/task/$parent/children" >/run/systemd.pid
	in_systemd timeout 120 systemctl start test.target systemd-journald.service
}
