"""Fails a test during which a sanitizer reported, wherever the process's stderr went."""

import os

import pytest

# No command ends with this status by itself.
STATUS = 99


@pytest.fixture(scope="session", autouse=True)
def sanitizer_logs(scratch):
    folder = scratch / "sanitizers"
    folder.mkdir()
    folder.chmod(0o1777)
    common = f"log_path={folder}/report:exitcode={STATUS}"
    # The leak check misreads glibc's thread-local storage of a library that is loaded late, and
    # crashes, if that block happens to lie 16 bytes into a page.
    os.environ["ASAN_OPTIONS"] = (f"{common}:verify_asan_link_order=0:allocator_may_return_null=1"
                                  ":intercept_tls_get_addr=0")
    os.environ["UBSAN_OPTIONS"] = f"{common}:halt_on_error=1:print_stacktrace=1"
    return folder


@pytest.fixture(autouse=True)
def no_sanitizer_report(sanitizer_logs):
    yield
    reports = []
    for log in sanitizer_logs.iterdir():
        reports.append(log.read_text(errors="replace"))
        log.unlink()
    if errors := [text for text in reports if "ERROR: " in text or "runtime error: " in text]:
        pytest.fail("\n".join(errors), pytrace=False)
