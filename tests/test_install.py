"""ktrail works away from the checkout: from the Debian package, and installed from a clone."""

import gzip
import re
import shutil

import pytest
from harness import ROOT, Ktrail, run

COMMANDS = ["ktrail", "ktracer", "ktracedump", "lket-b2a"]
RECORD_AND_REPORT = """
    {ktrail} record -- {cat} /proc/version >/dev/null
    {ktrail} report -e file.open --format json
"""


def opened_paths(report):
    return [row["fields"]["path"] for row in report.rows()]


@pytest.fixture(scope="module")
def package(module_path):
    return run([ROOT / "tools/package", module_path]).lines[-1]


@pytest.fixture(scope="module")
def unpacked(package, module_path):
    run(["dpkg-deb", "--extract", package, module_path / "root"])
    return module_path / "root"


@pytest.mark.parametrize("command", COMMANDS)
def test_package_has_command_with_man_page(unpacked, tmp_path, command):
    assert command in Ktrail(tmp_path, unpacked / "usr/bin" / command)("--help").stdout
    page = unpacked / f"usr/share/man/man1/{command}.1.gz"
    assert b".SH NAME" in gzip.decompress(page.read_bytes())


def test_package_has_examples_and_licence(unpacked):
    installed = unpacked / "usr/share/doc/ktrail"
    assert (installed / "copyright").read_text() == (ROOT / "LICENSE").read_text()
    assert ({path.name for path in (installed / "examples").iterdir()}
            == {path.name for path in (ROOT / "examples").iterdir()})


def test_package_has_the_unit_and_does_not_enable_it(package, unpacked):
    assert [path.relative_to(unpacked).as_posix() for path in unpacked.rglob("*.service")] == [
        "usr/lib/systemd/system/ktrail.service"]
    assert "postinst" not in run(["dpkg-deb", "--info", package]).stdout


def test_packaged_bash_completion_completes(unpacked):
    script = """
        source "$0"
        COMP_WORDS=(ktrail record --dur) COMP_CWORD=2 COMP_LINE='ktrail record --dur' COMP_POINT=19
        $(complete -p ktrail | sed 's/.*-F \\([^ ]*\\).*/\\1/') ktrail --dur record
        echo "${COMPREPLY[@]}"
    """
    completion = unpacked / "usr/share/bash-completion/completions/ktrail"
    assert run(["bash", "-c", script, completion]).stdout.strip() == "--duration"


def test_packaged_zsh_completion_is_found(unpacked, tmp_path):
    script = """
        fpath=($0 $fpath)
        autoload -U compinit && compinit -u -D
        autoload +X $_comps[ktrail] && which $_comps[ktrail]
    """
    folder = unpacked / "usr/share/zsh/vendor-completions"
    assert "--duration" in run(["zsh", "-fc", script, folder], cwd=tmp_path).stdout


def test_package_depends_on_libraries_only(package):
    depends = run(["dpkg-deb", "--field", package, "Depends"]).stdout
    names = {entry.split()[0] for entry in depends.split(",")}
    assert {"libc6", "libbpf1"} <= names
    assert not [name for name in names if not re.match("z?lib", name) or name.endswith("-dev")]


@pytest.mark.kernels("dev")
def test_package_records_with_nothing_but_its_libraries(kernel, unpacked):
    """The root has no compiler, no headers, no shell and no checkout."""
    report = kernel.sh(f"""
        cp -a {unpacked} root
        cp --parents -L $(ldd root/usr/bin/ktrail | grep -o '/[^ ]*') /bin/busybox root
        for folder in proc sys dev; do mkdir root/$folder; mount --rbind /$folder root/$folder; done
    """ + RECORD_AND_REPORT.format(ktrail="chroot root /usr/bin/ktrail", cat="/bin/busybox cat"))
    assert [path for path in opened_paths(report) if path.endswith("/proc/version")]


@pytest.mark.kernels("dev")
def test_clone_builds_installs_and_records(kernel):
    clone = kernel.dir / "a clone"
    run(["git", "clone", "--quiet", "--depth=1", f"file://{ROOT}", clone])
    run([clone / "run", "build"], timeout=900)
    run(["meson", "install", "-C", clone / "build", "--no-rebuild", "--destdir", kernel.dir])
    shutil.rmtree(clone)

    assert {path.name for path in (kernel.dir / "usr/local/bin").iterdir()} == set(COMMANDS)
    report = kernel.sh(RECORD_AND_REPORT.format(ktrail="usr/local/bin/ktrail", cat="cat"))
    assert "/proc/version" in opened_paths(report)
