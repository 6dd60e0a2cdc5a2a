"""The fixtures that tests ask for."""

import contextlib
import re
import shutil
import signal
import tempfile
from pathlib import Path

import pytest
from vm import ROOT, Guest

from .command import Ktrail
from .kernels import DevKernel, GuestKernel
from .process import run


def pytest_configure():
    # Started in the background, pytest would pass an ignored SIGINT on to the commands under test.
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def scratch(request):
    """Holds every test's folder, and is all that guests can write. Kept if a test fails."""
    folder = Path(tempfile.mkdtemp(prefix="ktrail-test-")).resolve()
    folder.chmod(0o755)
    yield folder
    if not request.session.testsfailed:
        shutil.rmtree(folder)


def _new_folder(request, scratch):
    name = re.sub(r"\W", "_", request.node.name)[:30]
    folder = Path(tempfile.mkdtemp(prefix=f"{name}-", dir=scratch))
    folder.chmod(0o755)
    failures = request.session.testsfailed
    yield folder
    if request.session.testsfailed == failures:
        shutil.rmtree(folder, ignore_errors=True)


@pytest.fixture
def tmp_path(request, scratch):
    """Replaces pytest's own with a folder that guests and other users can reach."""
    yield from _new_folder(request, scratch)


@pytest.fixture(scope="module")
def module_path(request, scratch):
    yield from _new_folder(request, scratch)


@pytest.fixture
def ktrail(tmp_path):
    return Ktrail(tmp_path)


@pytest.fixture(scope="session")
def kernel_name(request):
    """dev or a guest: selection.py gives this parameter to every test that needs it."""
    if request.param == "arm64":
        run([ROOT / "tools/build", "arm64"], timeout=1800)
    return request.param


def _close_without_warnings(guest):
    guest.close()
    if warnings := guest.take_warnings():
        pytest.fail(f"kernel {guest.kernel} warned:\n{warnings}")


@pytest.fixture(scope="session")
def shared_guest(scratch):
    """Returns the long-lived guest of a kernel, which boots at first use and after it has died."""
    guests = {}

    def connect(name):
        if name not in guests or not guests[name].alive:
            guests[name] = Guest(name, writable=[scratch], memory_mb=1536)
        return guests[name]

    with contextlib.ExitStack() as cleanup:
        yield connect
        for guest in guests.values():
            cleanup.callback(_close_without_warnings, guest)


def _kernel(name, folder, shared_guest):
    if name == "dev":
        with contextlib.closing(DevKernel(folder)) as kernel:
            yield kernel
    else:
        yield GuestKernel(name, folder, lambda: shared_guest(name))


@pytest.fixture
def kernel(kernel_name, tmp_path, shared_guest):
    yield from _kernel(kernel_name, tmp_path, shared_guest)


@pytest.fixture(scope="module")
def module_kernel(request, kernel_name, scratch, shared_guest):
    """A kernel for module-scoped fixtures, so that one recording can serve many tests."""
    with contextlib.contextmanager(_new_folder)(request, scratch) as folder:
        yield from _kernel(kernel_name, folder, shared_guest)


def _booter(name, folder):
    with contextlib.ExitStack() as cleanup:
        def boot(**options):
            guest = Guest(name, writable=[folder], **options)
            cleanup.callback(_close_without_warnings, guest)
            return GuestKernel(name, folder, lambda: guest)

        yield boot


@pytest.fixture
def boot(kernel_name, tmp_path):
    """boot(**options of vm.Guest) gives a kernel in a guest of the test's own."""
    yield from _booter(kernel_name, tmp_path)


@pytest.fixture(scope="module")
def module_boot(request, kernel_name, scratch):
    with contextlib.contextmanager(_new_folder)(request, scratch) as folder:
        yield from _booter(kernel_name, folder)
