import os

import pytest

from lab import control, tuning

pytest.register_assert_rewrite("lab.client")

# The files that take longest start first, so that no lab is left to finish alone.
LONGEST_FIRST = """
killed_rollouts debian_packages kernel_upgrade upgrade versions pod_isolation proof doctor_evidence exclusion owner_changes released_version operator_life
faults debian_node oci_chart plugin_alone pipeline_examples dra existing_deliveries day_two_hosts mixed_fleet real_programs openshift publishing distributions later_installs
operator_owned upgrade_health doctor_stack_pods false_success pipelines health driver_install node_life deliveries fleet site molecule engines doctor fresh_node
"""


def pytest_collection_modifyitems(items):
    ranks = {f"test_{name}": rank for rank, name in enumerate(LONGEST_FIRST.split())}
    items.sort(key=lambda item: ranks.get(item.path.stem, len(ranks)))


@pytest.fixture(scope="session", autouse=True)
def _cache(tmp_path_factory):
    """One folder for all of a session's workers, each of which has its own base inside the session's."""
    base = tmp_path_factory.getbasetemp()
    os.environ[tuning.CACHE_VARIABLE] = str(base.parent if "PYTEST_XDIST_WORKER" in os.environ else base)


@pytest.fixture(scope="module", autouse=True)
def _lab(request):
    """A file that names a SCENARIO gets a lab of its own for all its tests."""
    if hasattr(request.module, "SCENARIO"):
        with control.booted(request.module.SCENARIO):
            yield
    else:
        yield
