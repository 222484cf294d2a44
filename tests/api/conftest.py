import pytest

from tests.api.studies import Studies


@pytest.fixture(scope="session")
def studies(tmp_path_factory):
    return Studies(tmp_path_factory.mktemp("studies"))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    """Skip the examples that need an extra, where it is not installed."""
    from genestats.core import MissingExtraError

    try:
        return (yield)
    except MissingExtraError as error:
        pytest.skip(str(error))
