"""Decides which tests run on which kernel, and makes an unexpected skip fail in CI."""

import os

import pytest
from vm import KERNELS

GUESTS = tuple(KERNELS)
ALL = ("dev", *GUESTS)


def pytest_addoption(parser):
    parser.addoption("--on", metavar="PLACES", default=",".join(("host", *ALL)),
                     help="run only the tests on these of host (no kernel), dev, 6.1 and 6.12")


def pytest_configure(config):
    if unknown := set(config.getoption("on").split(",")) - {"host", *ALL}:
        raise pytest.UsageError(f"--on: no such place: {', '.join(unknown)}")


def pytest_generate_tests(metafunc):
    # pytest groups tests by a parameter's position, so each gets the same list, thinned out below.
    if "kernel_name" in metafunc.fixturenames:
        metafunc.parametrize("kernel_name", ALL, indirect=True, scope="session")


def _place(item):
    return item.callspec.params["kernel_name"] if "kernel_name" in item.fixturenames else "host"


def _suits(item):
    place = _place(item)
    if place == "host":
        return True
    if item.get_closest_marker("guests") or {"boot", "module_boot"} & set(item.fixturenames):
        if place not in GUESTS:
            return False
    chosen = item.get_closest_marker("kernels")
    if chosen and not set(chosen.args) <= set(ALL):
        raise pytest.UsageError(f"{item.nodeid}: the kernels are {', '.join(ALL)}")
    return not chosen or place in chosen.args


def pytest_collection_modifyitems(config, items):
    places = config.getoption("on").split(",")
    items[:] = [item for item in items if _suits(item) and _place(item) in places]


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
