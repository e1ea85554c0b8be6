"""The manual names all that users can meet."""

import re
from pathlib import Path

import pytest
import yaml

ROOT = Path(__file__).parents[2]
RAISED = re.compile(
    r'(?:error|warning|refusal|Sign|code, cause[a-z, ]* =|"info",|severity,|-template": |-drop-in": )\W*?(?:r".*",\s+)?"([a-z]+(?:-[a-z]+)+)"'
)


def test_the_findings_page_lists_every_code_and_no_other():
    in_code = {code for path in ROOT.glob("plugins/**/*.py") for code in RAISED.findall(path.read_text())}
    listed = re.findall(r"(?m)^\| `([a-z-]+)`", (ROOT / "docs/findings.md").read_text())

    assert sorted(listed) == sorted(in_code)


@pytest.mark.parametrize("role", sorted(ROOT.glob("roles/*")), ids=lambda path: path.name)
def test_a_roles_readme_lists_its_variables(role):
    options = yaml.safe_load((role / "meta/argument_specs.yml").read_text())["argument_specs"]["main"]["options"]

    assert set(re.findall(r"(?m)^\| `(\w+)`", (role / "README.md").read_text())) >= set(options)
