import os

import pytest
from hypothesis import HealthCheck, settings

from hingeline import _core

pytest.register_assert_rewrite("models", "file_helpers")

settings.register_profile(
    "quick", derandomize=True, max_examples=25, deadline=None, suppress_health_check=HealthCheck
)
settings.register_profile("thorough", settings.get_profile("quick"), max_examples=1000)
settings.load_profile("quick")


def pytest_configure(config):
    config.addinivalue_line("filterwarnings", "ignore:Class PassiveAggressive:FutureWarning")


@pytest.fixture(params=_core.CPU_PATHS)
def cpu_path(request):
    """Run the test on each instruction set that the CPU has."""
    before = _core.cpu_path()
    _core.use_cpu_path(request.param)
    yield request.param
    _core.use_cpu_path(before)


@pytest.fixture
def by_epochs(monkeypatch):
    """Treat a tiny problem as a larger one, which does not go straight to the finish."""
    monkeypatch.setattr("hingeline.engine.dual.solve._MOST_LANES_TO_SKIP", 0)


@pytest.fixture(params=["by-epochs", "at-once"])
def either_route(request):
    if request.param == "by-epochs":
        request.getfixturevalue("by_epochs")


@pytest.fixture
def real_data():
    """A function from a name in bench.datasets.TASKS to the data set, which skips without it."""
    if not os.environ.get("HINGELINE_DATA"):
        pytest.skip("HINGELINE_DATA does not name a folder of data sets")
    from bench import datasets

    def load(name):
        try:
            return datasets.load(name)
        except datasets.MissingData as error:
            pytest.skip(str(error))

    return load


@pytest.fixture
def here(tmp_path, monkeypatch):
    """An empty folder, which is also the working one."""
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def small_buffers(monkeypatch):
    """Make a file of a few thousand rows behave like one far beyond memory."""
    from hingeline.files import feeds
    from hingeline.io import cache, lines

    monkeypatch.setattr(lines, "CHUNK_SIZE", 16 << 10)
    monkeypatch.setattr(cache, "BLOCK_SIZE", 1 << 10)
    monkeypatch.setattr(cache, "IN_MEMORY", 32 << 10)
    monkeypatch.setattr(feeds, "WINDOW", 64 << 10)


@pytest.fixture
def data_file():
    """A function from a file's name to its path in HINGELINE_DATA, which skips without it."""

    def find(name):
        if not os.path.isfile(path := os.path.join(os.environ.get("HINGELINE_DATA", ""), name)):
            pytest.skip(f"{name} is not in the folder that HINGELINE_DATA names")
        return path

    return find
