"""ktrail syscalls and --decode: against known calls, and against strace on real programs."""

import re

import pytest

import ktr
import strace_log
from harness import ROOT

pytestmark = pytest.mark.slow("6.1")

NEVER_IMPLEMENTED = """_sysctl afs_syscall create_module epoll_ctl_old epoll_wait_old
    get_kernel_syms getpmsg lookup_dcookie nfsservctl putpmsg query_module security tuxcall
    vserver""".split()

# The test's folder is on 9p in a guest, which cannot do all that the workloads do.
IN_SCRATCH = """
    out=$PWD
    cd $(mktemp -d)
    trap "cd /; rm -r $PWD" EXIT
    pwd -P >$out/folder
"""


@pytest.fixture(scope="module")
def known(module_kernel):
    module_kernel.sh(IN_SCRATCH + """
        ktrail record --decode -e syscall -o $out/names.ktr -- readable_calls names
        ktrail record --decode -e syscall,file -o $out/bytes.ktr -- readable_calls bytes >$out/ports
        ktrail record -e file -o $out/plain.ktr -- readable_calls bytes
        ktrail syscalls -o $out/live.txt -- cat missing || true""")
    return module_kernel.ktrail


def folder_of(ktrail):
    return (ktrail.dir / "folder").read_text().strip()


def test_names_are_resolved_and_marked(known):
    here = folder_of(known)
    calls = [row["fields"] for row in known.rows("syscalls", "names.ktr")]
    calls = calls[[call["syscall"] for call in calls].index("mkdirat"):]

    def of(name, *keys):
        return [tuple(call[key] for key in keys) for call in calls
                if call["syscall"].startswith(name)]

    assert of("mkdirat", "args", "path") == [(f'AT_FDCWD<{here}>, "d", 0750', f"{here}/d")]
    assert of("openat", "args", "fd", "path")[1] == (
        f'3<{here}/d>, "a b\\n", O_RDWR|O_CREAT|O_CLOEXEC, 0640', 3, f"{here}/d/a b\n")
    assert of("renameat", "path", "path2") == [(f"{here}/d/a b\n", f"{here}/d/b")]
    assert of("ftruncate", "args") == [(f"4<{here}/d/b>(deleted), 4096",)]
    assert of("chdir", "args", "path") == [('"d"', f"{here}/d")]
    missing, unreadable, cut = of("faccessat", "args", "path", "result")[:3]
    assert missing[1:] == (f"{here}/d/missing", "-1 ENOENT")
    assert unreadable == (f"AT_FDCWD<{here}/d>, 0x8 /* unreadable */, F_OK", None, "-1 EFAULT")
    assert cut[0].endswith(f'"{"x" * 4095}"..., F_OK') and cut[1] is None
    assert of("futex", "args")[0][0].endswith("FUTEX_WAIT_PRIVATE, 0, {tv_sec=0, tv_nsec=1000}")
    assert of("fsync", "path") == [("anon_inode:[eventfd]",)]
    (arguments, path), = of("execve", "args", "path")
    assert arguments.startswith('"/bin/true", ["true", "x y"], 0x') and path == "/bin/true"
    assert "[exited with 0]" in of("wait4", "args")[0][0]


def test_exec_has_its_argv(known):
    assert [row["fields"]["argv"] for row in known.rows("report", "-e", "process.exec", "names.ktr")
            ] == [["readable_calls", "names"], ["true", "x y"]]
    assert "argv" not in known.row("report", "-e", "process.exec", "plain.ktr")["fields"]


def test_neither_environment_nor_data_is_stored(known):
    for name in "names.ktr", "bytes.ktr":
        everything = known("report", name, "--format", "json").stdout
        assert "readable_calls" in everything and "secret" not in everything


def test_bytes_count_for_their_peers(known):
    tcp, *udp = (f"127.0.0.1:{port}" for port in (known.dir / "ports").read_text().split())
    peers = {row["peer"]: (row["read_bytes"], row["write_bytes"])
             for row in known.rows("summary", "--section", "peers", "bytes.ktr")}
    assert peers.pop(tcp) == (128 + 256, 1 + 2 + 4 + 64)
    assert [peers.pop(peer) for peer in udp] == [(0, 100), (0, 200)]
    (client, moved), = peers.items()
    assert moved == (0, 384)
    connect = known.row("syscalls", "--syscall", "connect", "bytes.ktr")["fields"]
    assert (connect["local"], connect["peer"]) == (client, tcp)


@pytest.mark.parametrize("trace", ["bytes.ktr", "plain.ktr"])
def test_bytes_count_for_their_files_with_or_without_decoding(known, trace):
    files = {row["path"]: (row["read_bytes"], row["write_bytes"])
             for row in known.rows("summary", "--section", "files", trace)}
    assert files[f"{folder_of(known)}/from"] == (2 + 4 + 8 + 16, 4096)
    assert files[f"{folder_of(known)}/to"] == (0, 8 + 32)


def test_lines_read_like_those_of_strace(known):
    lines = [line.split(None, 2)[2] for line in (known.dir / "live.txt").read_text().splitlines()]
    assert re.fullmatch(r'execve\("/\S*cat", \["cat", "missing"\], \.\.\.\) = 0', lines[0])
    assert any(re.fullmatch(r'openat\(AT_FDCWD<.*>, "missing", O_RDONLY\) = -1 ENOENT '
                            r"\(No such file or directory\) <\d\.\d{6}>", line) for line in lines)
    assert any(re.match(r"mmap\(NULL, \d+, PROT_READ.*\) = 0x[0-9a-f]+ <", line) for line in lines)
    assert lines[-2:] == ["exit_group(1) = ?", "+++ exited with 1 +++"]


def test_the_table_has_every_call_of_a_64_bit_machine_with_its_count_of_arguments():
    def rows(path):
        lines = re.findall(r"^CALL\((.*)\)", (ROOT / path).read_text(), re.M)
        return {name: rest for name, *rest in (line.split(", ") for line in lines)}

    types = rows("src/event/calls/types.def")
    for machine in "x86", "arm":
        calls = rows(f"src/arch/syscalls_{machine}.def")
        counts = {name: int(row[1]) for name, row in calls.items()
                  if row[0].isdigit() and name not in NEVER_IMPLEMENTED}
        assert {name: len(types.get(name, [])) - 1 for name in counts} == counts


@pytest.mark.kernels("dev")
def test_a_32_bit_program(kernel, ktrail):
    kernel.sh("ktrail syscalls -o calls.txt -- compat_calls32")
    assert re.search(r'open\("[^"]+", O_\w+.*\) = \d</', (ktrail.dir / "calls.txt").read_text())


@pytest.mark.slow("6.12")
@pytest.mark.parametrize("engine", ["bpf", "ftrace"])
def test_calls_and_sockets_from_before_the_trace(kernel, ktrail, engine):
    kernel.sh(IN_SCRATCH + f"""
        mkfifo ready
        stuck >ready &
        head -1 ready >$out/facts
        until grep -q -- "-> FLOCK.*:$(stat -c %i whole) " /proc/locks &&
              ! grep -q '^State:.R' /proc/$!/task/*/status; do sleep 0.1; done
        ktrail record --engine {engine} --decode -e syscall -p $! --duration 300ms -o $out/trace.ktr
        """)
    port = (ktrail.dir / "facts").read_text().split()[0]
    calls = {row["comm"]: row["fields"] for row in ktrail.rows("report", "-e", "unfinished")}
    assert (calls["stuck"]["syscall"], calls["stuck"]["path"]) == (
        "flock", f"{folder_of(ktrail)}/whole")
    assert calls["stuck"]["began_earlier"] and calls["stuck"]["duration"] >= 300e6
    assert calls["tcp"]["peer"] == f"127.0.0.1:{port}"


def test_flags_are_those_of_the_machine_that_made_the_trace(ktrail):
    for machine, name in ("x86_64", "O_DIRECT"), ("aarch64", "O_DIRECTORY"):
        trace = ktr.Trace(machine=machine)
        trace.add(1, "syscall.entry", syscall="openat", arg0=2**32 - 100, arg1=0, arg2=0o40000,
                  arg3=7)
        trace.add(2, "syscall.return", syscall="openat", ret=-14).write(ktrail.dir / "trace.ktr")
        result = ktrail("syscalls")
        assert f"openat(AT_FDCWD, NULL, O_RDONLY|{name}) = -1 EFAULT" in result.stdout
        assert "--decode" in result.stderr


def test_a_forged_trace_cannot_write_to_the_terminal(ktrail):
    trace = ktr.Trace(kinds={"decoded": ktr.LIST})
    trace.add(1, "syscall.entry", syscall="close", arg0=3, decoded=["3<\x1b[2J\n\\n>"])
    trace.add(2, "syscall.return", syscall="close", ret=0).write(ktrail.dir / "trace.ktr")
    line, = ktrail("syscalls").lines
    assert r"close(3<\x1b[2J\n\n>) = 0" in line


SERVER = """
    python3 -u -m http.server --bind 127.0.0.1 0 >server.log 2>&1 &
    until port=$(grep -oP 'port \\K\\d+' server.log); do sleep 0.1; done
"""
POSTGRESQL = """
    cluster=$(mktemp -d)
    trap 'rm -r $cluster' EXIT
    chown postgres $cluster
    PATH=$(echo /usr/lib/postgresql/*/bin):$PATH
    as_postgres="setpriv --reuid postgres --regid postgres --clear-groups env -C /"
    $as_postgres initdb -N -A trust --no-locale -D $cluster >/dev/null
    session="pg_ctl -s -w -D $cluster -l $cluster/log -o '-c listen_addresses= -k $cluster' start
        psql -h $cluster -c 'create table t as select generate_series(1, 5000)' -c checkpoint
        pg_ctl -s -w -D $cluster -m fast stop"
"""
PROGRAMS = {
    "postgres": (POSTGRESQL, '$as_postgres sh -c "$session"'),
    "tar": ("", "tar czf docs.tgz -C $ROOT docs"),
    "git": ("git init -q; cp -r $ROOT/man .; git add man; echo >new", "git status"),
    "python3": ("", "python3 -c 'import json, subprocess; subprocess.run([\"true\"])'"),
    "curl": (SERVER, "curl -sS --noproxy '*' -o page http://127.0.0.1:$port/"),
}


@pytest.mark.kernels("dev")
@pytest.mark.parametrize("program", [
    pytest.param(name, marks=[pytest.mark.slow] * (name == "postgres")) for name in PROGRAMS])
def test_calls_equal_those_that_strace_sees(kernel, ktrail, program):
    preparation, command = PROGRAMS[program]
    kernel.sh(f"""{preparation}
        ktrail record --decode -e syscall -- {strace_log.STRACE} -o strace.log {command}""")
    differences, equal = strace_log.compare(strace_log.read(ktrail.dir / "strace.log"),
                                            ktrail.rows("syscalls"))
    assert not differences, "\n\n".join(differences[:20])
    assert equal["openat"] > 50 and equal["mmap"] > 50
