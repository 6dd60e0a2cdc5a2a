# shellcheck shell=bash
# Disks for live tests, to be sourced. All that these functions make is undone on exit.

work=$(mktemp -d /dev/shm/ktrail-test.XXXXXX)
undo="rm -rf $work"
trap 'set +e; cd /; eval "$undo"' EXIT

on_exit() {
	undo="$*; $undo"
}

# Only for guests, where a step can take longer than a page stays dirty.
no_timed_writeback() {
	local setting=/proc/sys/vm/dirty_writeback_centisecs
	on_exit "echo $(<$setting) >$setting"
	echo 100000 >$setting
}

# new_disk SIZE [LOSETUP_OPTION...]: sets $disk to a loop device in memory.
new_disk() {
	local image
	[ -e /dev/loop-control ] || modprobe loop
	image=$(mktemp -p "$work")
	truncate -s "$1" "$image"
	disk=$(losetup --find --show "${@:2}" "$image")
	on_exit losetup -d "$disk"
}

# new_filesystem TYPE DEVICE FOLDER [MOUNT_OPTIONS]: nothing is left for the kernel to initialise.
new_filesystem() {
	case $1 in
	ext4) mkfs.ext4 -qF -b 4096 -E lazy_itable_init=0,lazy_journal_init=0,nodiscard "$2" ;;
	xfs) mkfs.xfs -qfK "$2" ;;
	btrfs) mkfs.btrfs -qfK "$2" >/dev/null ;;
	esac
	mkdir -p "$3"
	# Left alone, ext4 reads its bitmaps at a random moment in the first seconds.
	[ "$1" != ext4 ] || set -- "${@:1:3}" "no_prefetch_block_bitmaps${4:+,$4}"
	mount -t "$1" -o "noatime${4:+,$4}" "$2" "$3"
	on_exit "umount $(realpath "$3")"
	sync -f "$3"
}

# new_module NAME [PARAMETER...]: only for guests.
new_module() {
	modprobe "$@"
	on_exit modprobe -r "$1"
}

# new_mapping NAME TABLE...: makes /dev/mapper/NAME; only for guests.
new_mapping() {
	export DM_DISABLE_UDEV=1
	dmsetup create "$1" --table "${*:2}"
	dmsetup mknodes
	on_exit dmsetup remove --retry "$1"
}

# The "MAJOR,MINOR" of a device node.
number_of() {
	stat -L -c '%Hr,%Lr' "$1"
}

# The device's line of /proc/diskstats, without its name.
statistics_of() {
	cat "/sys/dev/block/$(number_of "$1" | tr , :)/stat"
}

# Drops a clean file's pages from the cache.
uncache() {
	dd if="$1" iflag=nocache count=0 status=none
}

# new_array MDADM_OPTION VALUE... MEMBER...: sets $array, which needs no resync; only for guests.
new_array() {
	local members=0 word
	for word; do [[ $word != /dev/* ]] || members=$((members + 1)); done
	array=/dev/md$((++arrays))
	MDADM_NO_UDEV=1 mdadm -q --create "$array" --run --assume-clean --bitmap=none -n $members "$@"
	on_exit mdadm -q --stop "$array"
}

# new_cgroup NAME: sets $cgroup to a group with the io and memory controllers; only for guests.
new_cgroup() {
	mountpoint -q /sys/fs/cgroup || mount -t cgroup2 none /sys/fs/cgroup
	echo +io +memory >/sys/fs/cgroup/cgroup.subtree_control
	cgroup=/sys/fs/cgroup/$1
	mkdir "$cgroup"
	on_exit rmdir "$cgroup"
}
