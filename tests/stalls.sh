#!/bin/bash
# Plants the stalls that need disks, cgroups or neighbours, and records them. Only for guests.
# Each request of the disks takes 30 ms, and they serve two at a time.
set -euo pipefail
# shellcheck source=tests/disks.sh
. "$ROOT/tests/disks.sh"
# shellcheck source=tests/recording.sh
. "$ROOT/tests/recording.sh"

# in_group NAME FILE VALUE STALL: the limit is on the parent of the group that the victim is in.
in_group() {
	new_cgroup "$1"
	echo +cpu >/sys/fs/cgroup/cgroup.subtree_control
	echo "$3" >"$cgroup/$2"
	[ "$2" = cpu.max ] || { (echo 0 >"$cgroup/cgroup.procs" && exec stalls "$4") && return; }
	mkdir "$cgroup/inner"
	on_exit rmdir "$cgroup/inner"
	(echo 0 >"$cgroup/inner/cgroup.procs" && exec stalls "$4")
}

named_copy() {
	cp "$(command -v "$1")" "$work/$2"
}

slow_disk() {
	local disk=/sys/kernel/config/nullb/$1
	mkdir "$disk"
	on_exit rmdir "$disk"
	for setting in size=320 memory_backed=1 irqmode=2 completion_nsec="$2" hw_queue_depth="$3" \
		max_sectors=256 power=1; do
		echo "${setting#*=}" >"$disk/${setting%=*}"
	done
	disk=$(ls -d /sys/block/"$1" /sys/block/nullb"$(<"$disk/index")" 2>/dev/null || true)
	echo none >"$disk/queue/scheduler"
	device=/dev/${disk##*/}
}

plant() {
	local pid
	stalls fault:"$ext4/mapped" commit.ext4:"$ext4/committed" commit.xfs:"$xfs/committed" \
		ring-disk:"$ext4/data" inode-lock:"$ext4/extended" writeback:"$ext4/cached"
	in_group io.limited io.max "$(number_of "$ext4_disk" | tr , :) riops=5" read.limited:"$ext4/data"
	in_group cpu.limited cpu.max "20000 100000" cpu.limited:200
	sed -n 's/^throttled_usec/&/p' "$cgroup/cpu.stat"
	in_group memory.limited memory.high 4M memory:5
	echo 2000000 >/proc/sys/vm/dirty_bytes
	stalls dirtying:"$ext4/dirty"
	echo 20 >/proc/sys/vm/dirty_ratio
	sync -f "$ext4"
	tc qdisc add dev lo root netem delay 200ms
	stalls network
	tc qdisc del dev lo root

	pid=$(<"$work/cruncher.pid")
	kill -CONT "$pid"
	taskset -c 1 nice -n 7 stalls cpu.crowded:300
	taskset -c 0 stalls read.alone:"$ext4/data"
	kill "$pid"
	echo >"$work/flood"
	until grep -q '^write_bytes: [1-9]' "/proc/$flooder/io"; do :; done
	stalls commit.flooded:"$ext4/committed" &
	stalls read.flooded:"$ext4/data"
	wait $!
}

mountpoint -q /sys/kernel/config || { modprobe configfs && mount -t configfs none /sys/kernel/config; }
new_module null_blk nr_devices=0
modprobe sch_netem
ip link set lo up
ext4=$work/ext4 xfs=$work/xfs
slow_disk slow_xfs 20000000 64
new_filesystem xfs "$device" "$xfs"
slow_disk slow_ext4 30000000 2
ext4_disk=$device
mkfs.ext4 -qF -b 4096 -J size=4 -N 64 -E lazy_itable_init=0,nodiscard "$device" 64M
mkdir "$ext4"
mount -o noatime,no_prefetch_block_bitmaps "$device" "$ext4"
on_exit umount "$ext4"
for file in data mapped; do
	dd if=/dev/zero of="$ext4/$file" bs=1M count=1 oflag=direct status=none
done
echo "disk ${ext4_disk##*/}"
echo "folder $ext4"

named_copy dash cruncher
named_copy dd flooder
mkfifo "$work/flood" "$work/go"
taskset -c 1 "$work/cruncher" -c "echo \$\$ >$work/cruncher.pid; kill -STOP \$\$; while :; do :; done" &
on_exit "kill -9 $! 2>/dev/null"
(read -r <"$work/flood" && exec "$work/flooder" if=/dev/zero of="$ext4/flood" bs=32M count=1 oflag=direct) 2>/dev/null &
flooder=$!
on_exit "kill $flooder 2>/dev/null; wait $flooder"

start_recording system.ktr -e wait --neighbours -p $$
recorder=$!
plant
kill -INT $recorder
wait $recorder
