import pytest


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="fail where a judge cannot run")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and item.config.getoption("--no-skips"):
        report.outcome = "failed"
        report.longrepr = f"a judge could not run: {report.longrepr[-1]}"
    return report
