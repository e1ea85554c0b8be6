"""The scenarios in extensions/molecule, each on a lab of its own."""

import pytest

from lab import control
from lab.client import ansible


@pytest.mark.parametrize(("name", "scenario"), [("default", "preinstalled"), ("roles", "no-cluster")])
def test_it_converges_and_stays_so(name, scenario):
    with control.booted(scenario):
        ansible("molecule", "test", f"--scenario-name={name}").succeeded()
