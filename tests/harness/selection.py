"""Decides which tests run on which kernel, and makes an unexpected skip fail in CI."""

import os

import pytest
from vm import KERNELS

GUESTS = tuple(KERNELS)
ALL = ("dev", *GUESTS)
USUAL = ("dev", "6.1", "6.12")
# With --all-kernels, these guests run all that 6.12 runs, for they can do all that it can.
LIKE_6_12 = ("6.12-rt", "6.18", "7.3")


def pytest_addoption(parser):
    parser.addoption("--on", metavar="PLACES", default=",".join(("host", *ALL)),
                     help=f"run only the tests on these of host (no kernel), {', '.join(ALL)}")
    parser.addoption("--all-kernels", action="store_true",
                     help="run each test on every guest that has what it needs")
    parser.addoption("--share", metavar="I/N", default="1/1",
                     help="of the files that have tests to run, take every Nth, from the Ith on")


def pytest_configure(config):
    if unknown := set(config.getoption("on").split(",")) - {"host", *ALL}:
        raise pytest.UsageError(f"--on: no such place: {', '.join(unknown)}")


def pytest_generate_tests(metafunc):
    # pytest groups tests by a parameter's position, so each gets the same list, thinned out below.
    if "kernel_name" in metafunc.fixturenames:
        metafunc.parametrize("kernel_name", ALL, indirect=True, scope="session")


def _place(item):
    return item.callspec.params["kernel_name"] if "kernel_name" in item.fixturenames else "host"


def _kernels(item):
    chosen = item.get_closest_marker("kernels")
    if chosen and not set(chosen.args) <= set(ALL):
        raise pytest.UsageError(f"{item.nodeid}: the kernels are {', '.join(ALL)}")
    if chosen:
        kernels = set(chosen.args)
    elif item.get_closest_marker("core"):
        kernels = set(ALL)
    else:
        kernels = set(USUAL)

    if item.config.getoption("all_kernels"):
        if "6.12" in kernels:
            kernels.update(LIKE_6_12)
        if "6.1" in kernels and item.get_closest_marker("without_bpf"):
            kernels.add("5.10")
        if "6.1" in kernels and item.get_closest_marker("portable"):
            kernels.add("arm64")
    for excluded in item.iter_markers("not_on"):
        kernels.difference_update(excluded.args)
    if item.get_closest_marker("guests") or {"boot", "module_boot"} & set(item.fixturenames):
        kernels.discard("dev")
    return kernels


def _is_too_slow(item):
    return not item.config.getoption("all_kernels") and any(
        not slow.args or _place(item) in slow.args for slow in item.iter_markers("slow"))


def _suits(item):
    if _is_too_slow(item):
        return False
    return _place(item) == "host" or _place(item) in _kernels(item)


def pytest_collection_modifyitems(config, items):
    places = config.getoption("on").split(",")
    items[:] = [item for item in items if _suits(item) and _place(item) in places]
    share, shares = map(int, config.getoption("share").split("/"))
    files = sorted({item.path for item in items})[share - 1::shares]
    items[:] = [item for item in items if item.path in files]


def _fail_skip_in_ci(report):
    if os.environ.get("CI") and report.skipped and not hasattr(report, "wasxfail"):
        report.outcome = "failed"
        report.longrepr = f"this skip is not expected in CI: {report.longrepr[-1]}"


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item):
    report = (yield).get_result()
    allowed = item.get_closest_marker("may_skip")
    if not allowed or (allowed.args and _place(item) not in allowed.args):
        _fail_skip_in_ci(report)


@pytest.hookimpl(hookwrapper=True)
def pytest_make_collect_report():
    _fail_skip_in_ci((yield).get_result())
