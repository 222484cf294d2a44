"""Fixtures for the tests, the doctests and the benchmarks."""

import os
from functools import cache
from pathlib import Path
from typing import NamedTuple

import matplotlib
import pytest
from hypothesis import HealthCheck, Phase, settings

matplotlib.use("Agg")
settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=25,
    phases=[Phase.explicit, Phase.generate],  # shrinking a failed fit takes many minutes
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


class Run(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture(scope="session")
def data_dir():
    """The folder with reference/ and cases/. Once it is set, a missing file is a failure."""
    if not os.environ.get("GENESTATS_DATA_DIR"):
        pytest.skip("GENESTATS_DATA_DIR is not set, so there is no reference data")
    return Path(os.environ["GENESTATS_DATA_DIR"]).resolve()


@pytest.fixture(scope="session")
def reference(data_dir):
    return data_dir / "reference"


@pytest.fixture(scope="session")
def gwas_data(reference, tmp_path_factory):
    """Return a folder of reference/gwas, unpacked."""
    from benchmarks.harness import unpacked

    return cache(lambda name: unpacked(f"gwas/{name}", tmp_path_factory.mktemp(name)))


@pytest.fixture
def cli(capsys):
    """Run the command line in this process."""
    from genestats.cli import main

    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return Run(stop.value.code or 0, *capsys.readouterr())

    return run


@pytest.fixture
def ax():
    from matplotlib.figure import Figure

    return Figure().subplots()
