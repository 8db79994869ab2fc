import pytest
from terraform_root import Cloud, Root


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="fail where a judge cannot run")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and item.config.getoption("--no-skips"):
        report.outcome = "failed"
        report.longrepr = f"a judge could not run: {report.longrepr[-1]}"
    return report


@pytest.fixture(scope="module")
def cloud():
    cloud = Cloud()
    yield cloud
    cloud.server.stop()


@pytest.fixture
def root(tmp_path, cloud):
    return Root(tmp_path, cloud)
