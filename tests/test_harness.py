"""The harness must notice what it promises to notice."""

import pytest
from harness import ROOT, run
from vm import KERNELS


def test_script_gives_status_output_and_files(kernel):
    (kernel.dir / "in").write_text("from the host")
    done = kernel.sh("cat in; echo oops >&2; id -u >out; sleep 1000 & exit 7", status=7)
    assert (done.stdout, done.stderr) == ("from the host", "oops\n")
    assert (kernel.dir / "out").read_text() == "0\n"


@pytest.mark.core
def test_kernel_is_the_one_named_and_has_tracefs(kernel):
    release = kernel.sh("test -e /sys/kernel/tracing/trace; uname -r").stdout
    if kernel.name == "arm64":
        assert release.endswith("-arm64\n")
    elif kernel.is_guest:
        version, _, flavour = kernel.name.partition("-")
        assert release.startswith(f"{version}.") and release.endswith(f"{flavour}-amd64\n")
    else:
        assert release == run(["uname", "-r"]).stdout


def test_wrong_status_fails(kernel):
    with pytest.raises(pytest.fail.Exception, match="expected status 0"):
        kernel.sh("false | cat; true")


@pytest.mark.kernels("6.1")
def test_kernel_warning_fails(boot):
    with pytest.raises(pytest.fail.Exception, match="the kernel warned"):
        boot().sh("echo '<4>WARNING: CPU: 0 PID: 1 at nowhere' >/dev/kmsg")


def test_timeout_fails():
    with pytest.raises(pytest.fail.Exception, match="still running"):
        run(["sleep", "1000"], timeout=0.1)


def test_large_input_passes_through_a_pipe():
    data = bytes(range(256)) * 10000
    assert run(["sh", "-c", "test -p /dev/stdin && cat"], input=data).data == data


def test_parts_of_the_run_hold_every_test_once():
    def collected(*options):
        done = run(["/usr/bin/python3", "-m", "pytest", "--collect-only", "-q", *options,
                    "tests/test_harness.py", "tests/test_kernels.py", "tests/test_static.py"],
                   cwd=ROOT)
        return [line for line in done.lines if "::" in line]

    parts = [(*part.split(":"), "1", "1")[:3]
             for part in run([ROOT / "tools/test", "--part"]).stdout.split()]
    for place in ("host", "dev", *KERNELS):
        shares = [(int(share), int(count)) for name, share, count in parts if name == place]
        assert shares == [(i + 1, len(shares)) for i in range(max(len(shares), 1))]
    assert sorted(collected("--share", "1/2") + collected("--share", "2/2")) == sorted(collected())


def run_inner_test(folder, source, **env):
    (folder / "test_inner.py").write_text(f"import pytest, subprocess\n{source}\n")
    (folder / "conftest.py").write_text((ROOT / "tests/conftest.py").read_text())
    return run(["/usr/bin/python3", "-m", "pytest", "-c", ROOT / "pytest.ini", folder], status=None,
               env={"TMPDIR": str(folder), **env})


@pytest.mark.parametrize("marker, status", [("", 1), ("@pytest.mark.may_skip", 0)])
def test_skip_fails_in_ci_unless_expected(tmp_path, marker, status):
    source = f"{marker}\ndef test(): pytest.skip('no widget')"
    done = run_inner_test(tmp_path, source, CI="true").expect(status)
    assert "no widget" in done.stdout


def test_sanitizer_report_fails_though_nobody_looks(tmp_path):
    run(["gcc", "-fsanitize=address", "-xc", "-", "-o", tmp_path / "bad"],
        input="#include <stdlib.h>\nint main(void) { char *p = malloc(1); return p[1]; }")
    done = run_inner_test(tmp_path, f"def test(): subprocess.run('{tmp_path}/bad')")
    assert done.status == 1 and "heap-buffer-overflow" in done.stdout


@pytest.mark.parametrize("name, code, finding", [
    ("store/a.c", '#include "stages/calls.h"', "may not include stages/"),
    ("store/a.c", '#include "../cli/options.h"', "may not include cli/"),
    ("store/a.c", 'void f(void) { fprintf(stderr, "x"); }', "uses stderr"),
    ("capture/a.c", "void f(void) { exit(1); }", "uses exit"),
    ("capture/a.c", '#include "base/error.h"\n/* exit(1) */ char *s = "printf(";', None),
    ("cli/a.c", '#include "sql/a.h"\nvoid f(void) { exit(puts("x")); }', None),
])
def test_layer_check(tmp_path, name, code, finding):
    path = tmp_path / "src" / name
    path.parent.mkdir(parents=True)
    path.write_text(code)
    done = run([ROOT / "tools/check-layers", f"src/{name}"], cwd=tmp_path,
               status=1 if finding else 0)
    assert finding in done.stderr if finding else not done.stderr
