#!/bin/bash
# How the traces in this folder were recorded. They are never made again; a later
# release gets a folder of its own. As root in a guest, with that release first on the PATH:
#   record.sh FOLDER
# Afterwards ring.ktr and groups.db were packed with xz.
set -eu -o pipefail
out=$1

modprobe loop
truncate -s 32M /tmp/disk
disk=$(losetup --find --show /tmp/disk)
mkfs.ext4 -qF -b 4096 -E lazy_itable_init=0,lazy_journal_init=0,nodiscard "$disk"
mkdir -p /mnt
mount -o noatime,no_prefetch_block_bitmaps "$disk" /mnt
cd /mnt
cp /usr/bin/busybox /tmp
busybox ip link set lo up
mkdir /tmp/made

ktrail record -o /tmp/made/groups.ktr --sync \
	-e syscall,process,sched,file,block,page,net,signal,irq,sched:sched_process_exit \
	-f do_sys_openat2,vfs_write,rw_verify_area --args --returns --stack file.sync,signal.send -- \
	/tmp/busybox sh -c 'trap : USR1; kill -USR1 $$; echo hello >note; sync note
		dd if=/dev/zero of=big bs=64k count=4 conv=fsync 2>/dev/null
		dd if=big of=/dev/null bs=64k iflag=direct 2>/dev/null
		ping -c1 127.0.0.1 >/dev/null; cat note missing; true'
ktrail record -o /tmp/made/ftrace-engine.ktr --engine ftrace -e syscall,sched,block -- \
	/tmp/busybox dd if=big of=/dev/null bs=64k iflag=direct
# The same random names in every chunk fill the smallest ring, and yet xz makes the file small.
# shellcheck disable=SC2016
LC_ALL=C ktrail record -o /tmp/made/ring.ktr -e file --ring 1M -- bash -c '
	for i in {1..16}; do names[i]=$(head -c 4000 /dev/urandom | tr -d "\0"); done
	for _ in {1..56}; do for name in "${names[@]}"; do true 2>&- <"$name"; done; sleep 0.3; done; true'
ktrail record -o /tmp/made/rotated.ktr -e syscall --rotate 16K --keep 2 -- \
	/tmp/busybox dd if=/dev/zero of=/dev/null bs=1 count=8000
cd /tmp/made
ktrail export --to sqlite -o groups.db groups.ktr
cp /tmp/made/* "$out"
