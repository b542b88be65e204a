import sys

import pytest

from tests import fake_cupy
from tqnn._backend import get_backend


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu"):
        try:
            get_backend("cupy")
        except RuntimeError as error:
            pytest.skip(str(error))


@pytest.fixture
def stand_in(monkeypatch):
    cupy = fake_cupy.make_module()
    monkeypatch.setitem(sys.modules, "cupy", cupy)
    monkeypatch.setitem(sys.modules, "cupyx.scipy.special", fake_cupy.SPECIAL)
    return cupy


@pytest.fixture(params=["numpy", "stand-in", pytest.param("gpu", marks=pytest.mark.gpu)])
def backend(request):
    """Runs a test on the CPU, on the stand-in device, and on a real GPU if there is one."""
    if request.param == "stand-in":
        request.getfixturevalue("stand_in")
    return "numpy" if request.param == "numpy" else "cupy"
