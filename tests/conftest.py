import pytest

from lab import control

pytest.register_assert_rewrite("lab.client")


@pytest.fixture(scope="module", autouse=True)
def _lab(request):
    """A file that names a SCENARIO gets a lab of its own for all its tests."""
    if hasattr(request.module, "SCENARIO"):
        with control.booted(request.module.SCENARIO):
            yield
    else:
        yield
