"""Each task's cgroup and container as of each event, and --cgroup as a scope. Only in guests."""

import json

import pytest
from captured import events, note, pick, total, where

pytestmark = pytest.mark.kernels("6.12")

PRELUDE = r"""
    . $ROOT/tests/disks.sh; . $ROOT/tests/recording.sh
    C=/sys/fs/cgroup
    on_exit "find $C -mindepth 1 -depth -type d -delete"
    join() { mkdir -p $C/$1; echo $BASHPID >$C/$1/cgroup.procs; }
    # A call that the test can find by its path.
    mark() { read -r _ 2>/dev/null <"/mark/$1" || true; }
"""


def marks(kernel, trace="trace.ktr", *keys):
    """For each mark, in order, its name and these keys."""
    rows = events(kernel, trace, "-e", "file.open", "--where", 'path ~ "/mark/*"')
    return [(row["path"][6:], *(row[key] for key in keys)) for row in rows]


@pytest.mark.kernels("6.1", "6.12")
def test_a_scope_follows_tasks_in_and_out_and_survives_a_restart(kernel):
    kernel.sh(PRELUDE + r"""
        mkdir -p $C/system.slice/{web,web2}.service; mkfifo /tmp/gate; on_exit rm /tmp/gate
        (join system.slice/web.service; : >ready; read -r _ </tmp/gate; mark present) & early=$!
        wait_until test -e ready
        start_recording trace.ktr -e file --cgroup web; recorder=$!
        echo >/tmp/gate; wait $early
        (mark before; join system.slice/web.service; mark moved-in; (mark child)
         join system.slice/web.service/new/deep; mark below
         join system.slice/web2.service; mark moved-out; (mark stranger))
        rmdir $C/system.slice/web.service{/new/deep,/new,}
        (join system.slice/web.service; mark restarted)
        kill $recorder; wait $recorder
    """)
    web = "/system.slice/web.service"
    assert marks(kernel, "trace.ktr", "cgroup", "container") == [
        (name, web + rest, "web.service") for name, rest in [
            ("present", ""), ("moved-in", ""), ("child", ""), ("below", "/new/deep"),
            ("restarted", "")]]
    assert pick(events(kernel, "trace.ktr", "-e", "process.snapshot"), "cgroup") == [(web,)]


def test_all_threads_move_and_a_child_may_be_born_elsewhere(kernel):
    kernel.sh(PRELUDE + r"""
        mkdir $C/{a,b,c}
        ktrail record -e file --cgroup /a --cgroup /c -- cgroup_moves $C/a $C/b $C/c
    """)
    assert marks(kernel, "trace.ktr", "cgroup") == [("thread-in-a", "/a"), ("born-in-c", "/c")]


@pytest.mark.slow
def test_the_ftrace_engine_knows_cgroups(kernel):
    kernel.sh(PRELUDE + r"""
        (join a.service; ktrail record --engine ftrace -e syscall -- bash -c "
            umask 1; mkdir $C/b.service; echo \$\$ >$C/b.service/cgroup.procs; umask 2; (umask 3)")
    """)
    rows = events(kernel, "trace.ktr", "-e", "syscall.entry", "--where", "syscall == umask")
    assert {row["arg0"]: row["container"] for row in rows if row["arg0"] in ("0x1", "0x3")} == {
        "0x1": "a.service", "0x3": "b.service"}


def test_writeback_is_charged_to_the_cgroup_of_the_write(kernel):
    kernel.sh(PRELUDE + r"""
        no_timed_writeback; new_disk 64M; new_filesystem ext4 $disk $work/m
        start_recording trace.ktr -d $disk
        (join one.service; printf %8192s x >$work/m/a; join two.service; printf %4096s x >$work/m/b)
        rmdir $C/{one,two}.service; sync -f $work/m; kill $!; wait $!
    """)
    data = where(events(kernel, "trace.ktr", "-e", "block.extent"), kind="data")
    assert total(data, "owner_container") == {"one.service": 8192, "two.service": 4096}


def container_id(digit):
    return digit * 64


UID = "1b2c3d4e-0000-4000-8000-0123456789ab"
POD = f"kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod{UID.replace('-', '_')}.slice"
CONTAINERD = "run/containerd/io.containerd.runtime.v2.task/k8s.io"
STORAGE = "var/lib/containers/storage/overlay-containers"
SANDBOX = {"io.kubernetes.cri.sandbox-namespace": "shop", "io.kubernetes.cri.sandbox-name": "cart"}
# The keys and places are those of each runtime's source.
RUNTIME_FILES = {
    f"var/lib/docker/containers/{container_id('1')}/config.v2.json":
        {"ID": container_id("1"), "Config": {"Env": ["TOKEN=hunter2"]}, "Name": "/proxy"},
    f"{CONTAINERD}/{container_id('2')}/config.json":
        {"annotations": {**SANDBOX, "io.kubernetes.cri.container-name": "app"},
         "process": {"rlimits": [{"hard": 2**64 - 1}]}},
    f"{CONTAINERD}/{container_id('3')}/config.json": {"annotations": SANDBOX},
    f"{STORAGE}/{container_id('4')}/userdata/config.json":
        {"annotations": {"io.kubernetes.pod.namespace": "shop", "io.kubernetes.pod.name": "cart",
                         "io.kubernetes.container.name": "cache"}},
    f"{STORAGE}/volatile-containers.json":
        [{"id": container_id("4"), "names": ["k8s_cache"]},
         {"id": container_id("5"), "names": ["once"]}],
    f"var/lib/docker/containers/{container_id('6')}/config.v2.json": ["not what it should be"],
    f"var/log/pods/shop_cart_{UID}/app/0.log": "",
}
NAMES = {
    f"system.slice/docker-{container_id('1')}.scope": "proxy",
    f"docker/{container_id('1')}": "proxy",
    f"{POD}/cri-containerd-{container_id('2')}.scope": "shop/cart/app",
    f"kubepods/burstable/pod{UID}/{container_id('3')}": "shop/cart",
    f"{POD}/crio-{container_id('4')}.scope/container": "shop/cart/cache",
    f"{POD}/crio-conmon-{container_id('4')}.scope": "shop/cart",
    f"{POD}/crio-{container_id('7')}.scope": "shop/cart/777777777777",
    f"machine.slice/libpod-{container_id('5')}.scope/container/init.scope": "once",
    f"system.slice/docker-{container_id('6')}.scope": "666666666666",
    "lxc.payload.builder/system.slice/cron.service": "builder",
    r"system.slice/system-getty.slice/my\x2dname@tty1.service": "my-name@tty1.service",
    "plain/group": None,
}


def test_each_runtimes_names_are_stored_and_are_scopes(kernel):
    for path, content in RUNTIME_FILES.items():
        (kernel.dir / "host" / path).parent.mkdir(parents=True, exist_ok=True)
        (kernel.dir / "host" / path).write_text(json.dumps(content))
    (kernel.dir / "groups").write_text("".join(f"{group}\n" for group in NAMES))
    kernel.sh(PRELUDE + r"""
        cp -r host/. /; on_exit rm -r /var/lib/{docker,containers} /var/log/pods /run/containerd
        mapfile -t groups <groups; mkdir -p "${groups[@]/#/$C/}"
        start_recording all.ktr -e file -a; all=$!
        start_recording some.ktr -e file --cgroup cart --cgroup 11111111
        for i in "${!groups[@]}"; do
            (echo $BASHPID >"$C/${groups[i]}/cgroup.procs"; mark $i)
        done
        kill $all $!; wait $all $!
    """)
    assert marks(kernel, "all.ktr", "cgroup", "container") == [
        (str(i), f"/{group}", name) for i, (group, name) in enumerate(NAMES.items())]
    assert marks(kernel, "some.ktr") == [(str(i),) for i in range(7)]
    assert "hunter2" not in kernel.ktrail("report", "all.ktr", "--format=json").stdout


def test_what_cannot_be_a_scope_is_refused(kernel):
    said = kernel.sh(PRELUDE + r"""
        ! ktrail record --cgroup no-such-thing
        ! ktrail record --cgroup / -a
        unshare --pid --fork --mount-proc sh -ec "
            umount $C; mount -t cgroup -o none,name=old none $C
            ktrail record -e file -- cat /dev/null; ! ktrail record --cgroup web"
    """).stderr
    for reason in "is called 'no-such-thing'", "a scope of its own", "only cgroup v1":
        assert reason in said
    assert {row["cgroup"] for row in kernel.ktrail.rows("report")} == {None}


PODMAN = r"""
    . $ROOT/tests/recording.sh
    modprobe overlay; mkdir -p /etc/containers /var/lib/containers image/{bin,tmp}
    mount -t tmpfs tmpfs /var/lib/containers
    echo '{"default": [{"type": "insecureAcceptAnything"}]}' >/etc/containers/policy.json
    printf '%s\n' '[containers]' 'netns="none"' 'default_ulimits=[]' '[engine]' \
        'cgroup_manager="cgroupfs"' 'events_logger="none"' 'no_pivot_root=true' \
        >/etc/containers/containers.conf
    cp /.boot/busybox image/bin/; ln -s busybox image/bin/sh
    ln -s usr/lib usr/lib64 image/
    tar -C image -c . | podman import -q - small
"""


def test_podman_from_a_privileged_container(boot):
    kernel = boot(memory_mb=1024)
    kernel.sh(PODMAN + r"""
        mkdir /tmp/shared; mkfifo /tmp/shared/gate
        podman run -d --name web -v /tmp/shared:/shared small /bin/sh -c \
            'read _ </shared/gate; echo $$ >/tmp/note; busybox cat /tmp/note >/shared/pid; exit'
        podman run --rm --privileged --pid=host -v /usr:/usr:ro -v $KTRAIL_RELEASE:/ktrail:ro \
            -v /tmp/shared:/shared small /ktrail record --cgroup web -o /shared/trace.ktr \
            -e file --user-stack file.write -- /bin/sh -c \
            'echo >/shared/gate; until [ -s /shared/pid ]; do busybox sleep 0.2; done'
        cp /tmp/shared/{trace.ktr,pid} .
    """, timeout=300)
    rows = events(kernel, "trace.ktr")
    assert {row["container"] for row in rows} == {"web"}
    assert all(row["cgroup"].startswith("/libpod_parent/libpod-") for row in rows)
    write, = where(rows, event="file.write", path="/tmp/note")
    assert [frame.split("+")[0] for frame in write["user_stack"][:2]] == ["busybox"] * 2
    assert where(rows, event="process.snapshot")[0]["path"] == "/bin/busybox"
    shell = kernel.ktrail.row("sql", f"select inner_pid from tasks where tid = {write['tid']}")
    assert shell["inner_pid"] == int(note(kernel, "pid")) == 1 != write["pid"]


@pytest.mark.slow
def test_units_of_a_real_systemd(boot):
    kernel = boot()
    kernel.sh(r"""
        . $ROOT/tests/systemd.sh; . $ROOT/tests/recording.sh
        start_systemd
        printf '[Service]\nType=oneshot\nExecStart=-cat /mark/unit\n' \
            >/etc/systemd/system/nightly-backup.service
        start_recording trace.ktr -e file --cgroup system.slice
        in_systemd systemctl start nightly-backup
        kill $!; wait $!
    """, timeout=200)
    assert marks(kernel, "trace.ktr", "cgroup", "container") == [
        ("unit", "/system.slice/nightly-backup.service", "nightly-backup.service")]
