"""The full-screen view of `io top` and `io files`, in tmux."""

import re

import pytest

# What a terminal shows does not depend on the kernel.
pytestmark = pytest.mark.kernels("dev")

# `await NAME PATTERN` waits until the screen matches, and keeps it as NAME.txt. While the test
# runs, "alpha" reads from a loop device and "omega" writes eight times as much to it.
PRELUDE = r'''
scratch=$(mktemp -d)
tmux() { command tmux -S "$scratch/socket" -f /dev/null "$@"; }
finish() {
    touch "$scratch/stop"
    tmux kill-server || true
    wait
    umount "$scratch/disk"
    losetup -d "$disk"
    rm -r "$scratch"
}
await() {
    for _ in $(seq 1200); do
        tmux capture-pane -p >"$1.txt"
        tmux display -p '#{alternate_on} #{cursor_flag} #{wrap_flag}' >"$1.modes"
        if grep -Pzq "$2" "$1.txt"; then return; fi
        sleep 0.05
    done
    cat "$1.txt"
    false
}
type_in() { tmux send-keys -l "$1"; tmux send-keys Enter; }
keep_busy() {
    until [ -e "$scratch/stop" ]; do
        "$scratch/alpha" if="$folder/in" of=/dev/null iflag=direct bs=64k status=none
        "$scratch/omega" if=/dev/zero of="$folder/out" oflag=direct conv=notrunc bs=512k count=1 \
            status=none
        sleep 0.05
    done
}

truncate -s 16M "$scratch/image"
mkfs.ext4 -q "$scratch/image"
mkdir "$scratch/disk"
disk=$(losetup --show -f "$scratch/image")
mount "$disk" "$scratch/disk"
trap finish EXIT
folder=$scratch/disk/a-folder-with-a-name-that-is-too-long-for-a-narrow-terminal$'\e[2J'
mkdir "$folder"
dd if=/dev/zero of="$folder/in" bs=64k count=1 conv=fsync status=none
ln -s /bin/dd "$scratch/alpha"
ln -s /bin/dd "$scratch/omega"
keep_busy &
tmux new-session -d -x 120 -y 30 env PS1='ready$ ' HISTFILE= bash --norc
type_in 'stty -g >before'
'''


def screen(kernel, name):
    return (kernel.dir / f"{name}.txt").read_text().splitlines()


def names(lines):
    return [match[1] for line in lines if (match := re.search(r"\s(alpha|omega)$", line))]


def assert_restored(kernel, name):
    assert (kernel.dir / f"{name}.modes").read_text().split() == ["0", "1", "1"]
    assert (kernel.dir / "after").read_text() == (kernel.dir / "before").read_text()


def test_top_sorts_resizes_and_restores_the_terminal_after_ctrl_c(kernel):
    kernel.sh(PRELUDE + r'''
        top="ktrail io top --live -d $disk --interval 1s"
        type_in "sh -c 'trap : INT; $top; echo status=\$?; stty -g >after; echo back'"
        while await running '(?s)omega.*alpha.*quit'; do
            tmux send-keys Space
            await paused PAUSED
            if grep -q alpha paused.txt && grep -q omega paused.txt; then break; fi
            tmux send-keys Space
        done
        tmux resize-window -y 100
        await tall '(?m)^(.*\n){99}q quit'
        tmux send-keys r
        await by_read 'READ/s v'
        tmux send-keys i
        await inverted 'READ/s \^'
        tmux send-keys i Right Right
        await by_write 'WRITTEN/s v'
        tmux resize-window -x 50 -y 7
        await small '^ktrail.*\n(.*\n){5}q quit'
        tmux resize-window -x 120 -y 30
        tmux send-keys C-c
        await ended '(?m)^back'
    ''')
    lines = screen(kernel, "tall")
    assert (kernel.dir / "tall.modes").read_text().split() == ["1", "0", "0"]
    assert lines[2].split() == "DEVICE KIND PID READ/s READ WRITTEN/s WRITTEN COMM".split()
    writer = next(line for line in lines if "omega" in line)
    assert writer.split()[3:7] == ["0B", "0B", "512KiB", "512KiB"]
    assert names(lines)[0] == names(screen(kernel, "by_write"))[0] == "omega"
    assert names(screen(kernel, "by_read"))[0] == "alpha"
    assert names(screen(kernel, "inverted"))[0] == "omega"
    small = screen(kernel, "small")
    assert len(small) == 7 and "2 of" in small[0] and small[2].startswith("DEVICE")
    assert "status=0" in screen(kernel, "ended") and names(screen(kernel, "ended"))
    assert_restored(kernel, "ended")


def test_files_shows_rates_survives_ctrl_z_and_quits(kernel):
    kernel.sh(PRELUDE + r'''
        type_in "ktrail io files --live -d $disk --interval 2s"
        await running '/out\n'
        tmux send-keys C-z
        await stopped 'Stopped'
        type_in 'fg; stty -g >after; echo back'
        await resumed 'q quit'
        tmux send-keys q
        await ended '(?m)^back'
    ''')
    line = next(line for line in screen(kernel, "running") if line.endswith("/out"))
    assert re.search(r"  \.\.\..*narrow-terminal\\x1b\[2J/out$", line) and len(line) <= 120
    rate, total = (float(number) * {"KiB": 1, "MiB": 1024}[unit]
                   for number, unit in re.findall(r"([\d.]+)([KM]iB)", line))
    assert rate == pytest.approx(total / 2, rel=0.01)
    assert (kernel.dir / "stopped.modes").read_text().split() == ["0", "1", "1"]
    assert_restored(kernel, "ended")


def test_output_of_the_command_is_kept_and_a_pipe_gets_plain_tables(kernel):
    kernel.sh(PRELUDE + r'''
        echo 'echo said 42; until [ -e go ]; do sleep .1; done' >talk
        type_in "ktrail io top -- sh talk; stty -g >after; echo back"
        await running 'said 42\nq quit'
        touch go
        await ended '(?m)^back'
        type_in "clear; ktrail io top --live -d $disk --duration 1s | cat >piped; echo done \$?"
        await piped 'done 0'
    ''')
    assert "said 42" in screen(kernel, "ended")
    assert_restored(kernel, "ended")
    piped = (kernel.dir / "piped").read_text()
    assert "DEVICE" in piped and "\x1b" not in piped
