"""The manual names all that users can meet."""

import re
from pathlib import Path

import pytest
import yaml

ROOT = Path(__file__).parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("roles/*/README.md")])
RAISED = re.compile(
    r'(?:error|warning|refusal|Sign|code, cause[a-z, ]* =|"info",|severity,|-template": |-drop-in": )\W*?(?:r".*",\s+)?"([a-z]+(?:-[a-z]+)+)"'
)


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text())
    return [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]


def test_the_findings_page_lists_every_code_and_no_other():
    in_code = {code for path in ROOT.glob("plugins/**/*.py") for code in RAISED.findall(path.read_text())}
    listed = re.findall(r"(?m)^\| `([a-z-]+)`", (ROOT / "docs/findings.md").read_text())

    assert sorted(listed) == sorted(in_code)


@pytest.mark.parametrize("role", sorted(ROOT.glob("roles/*")), ids=lambda path: path.name)
def test_a_roles_readme_lists_its_variables(role):
    options = yaml.safe_load((role / "meta/argument_specs.yml").read_text())["argument_specs"]["main"]["options"]

    assert set(re.findall(r"(?m)^\| `(\w+)`", (role / "README.md").read_text())) >= set(options)


@pytest.mark.parametrize("page", PAGES, ids=lambda path: str(path.relative_to(ROOT)))
def test_a_pages_links_and_paths_exist(page):
    text = page.read_text()
    for file, _, anchor in (link.partition("#") for link in re.findall(r"\]\((?!http)([^)]+)\)", text)):
        target = page.parent / (file or page.name)
        assert target.exists()
        assert not anchor or anchor in anchors(target)
    assert [
        path for path in re.findall(r"`((?:plugins|tests|docs)/[\w./-]+)`", text) if not (ROOT / path).exists()
    ] == []
