"""Completion, tried in real shells, and help, both of which come from the option tables."""

import re
import time

import pytest

from harness import run


@pytest.mark.parametrize("line, expected", [
    ("re", ["record", "report"]),
    ("list e", ["events"]),
    ("report --form", ["--format"]),
    ("report --format ", ["csv", "json", "text"]),
    ("record -e file.", ["file.open", "file.read", "file.sync", "file.write"]),
    ("export --to kt", ["ktr"]),
    ("record -- shopt", ["shopt"]),
])
def test_bash(ktrail, line, expected):
    words = " ".join(f"'{word}'" for word in f"ktrail {line}".split(" "))
    script = (ktrail("completion", "bash").stdout + f"COMP_WORDS=({words})\n"
              'COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); _ktrail; echo "${COMPREPLY[@]}"')
    assert run(["bash"], input=script.encode()).stdout.split() == expected


def test_zsh(ktrail):
    (ktrail.dir / "_ktrail").write_text(ktrail("completion", "zsh").stdout)
    (ktrail.dir / ".zshrc").write_text(
        f"fpath=({ktrail.dir} $fpath); autoload compinit; compinit -u")
    tmux = ["tmux", "-S", ktrail.dir / "tmux"]
    run([*tmux, "new", "-d", "-e", f"ZDOTDIR={ktrail.dir}", "zsh"])
    try:
        run([*tmux, "send-keys", "ktrail summ", "Tab", "--form", "Tab", "js", "Tab"])
        for _ in range(600):
            screen = run([*tmux, "capture-pane", "-p"]).stdout
            if "ktrail summary --format json" in screen:
                return
            time.sleep(0.05)
        pytest.fail(screen)
    finally:
        run([*tmux, "kill-server"])


def test_every_command_has_help(ktrail):
    names = re.findall(r"^  (\S+(?: \S+)?)  ", ktrail("--help").stdout, re.M)
    assert {"record", "list events", "doctor"} <= set(names)
    for name in names:
        assert ktrail(*name.split(), "--help").stdout.startswith(f"usage: ktrail {name} ")
    assert "did you mean report" in ktrail("reprot", status=2).stderr
