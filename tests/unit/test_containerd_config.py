import pytest
import tomlkit
from ansible_collections.gpuready.nvidia.plugins.module_utils._containerd import dump
from ansible_collections.gpuready.nvidia.plugins.module_utils._diagnosis.finding import Failure
from ansible_collections.gpuready.nvidia.plugins.plugin_utils._containerd import effects, toml_edit
from ansible_collections.gpuready.nvidia.plugins.plugin_utils._containerd.config import (
    Config,
    File,
    Request,
    with_imports,
)
from hypothesis import given
from hypothesis import strategies as st

V2, V3 = 'plugins."io.containerd.grpc.v1.cri"', 'plugins."io.containerd.cri.v1.runtime"'
PRESENT = Request(present=True, runtime_path="/bin/nv", set_as_default=None, enable_cdi=None)
ABSENT = Request(present=False, runtime_path="", set_as_default=None, enable_cdi=None)
SYSTEMD = f"""version = 2
# about crun
[{V2}.containerd]
  default_runtime_name = "crun"
[{V2}.containerd.runtimes.crun]
  runtime_type = "io.containerd.runc.v2"
  base_runtime_spec = "/etc/spec.json"
  options = {{ SystemdCgroup = true, BinaryName = "crun" }}
# the end
"""


def edited(text, major=1, request=PRESENT):
    return Config([File("/c.toml", text)], major).edit(request)[1]


def handlers(file, table):
    return file.data["plugins"][table]["containerd"]["runtimes"]


def test_the_handler_is_a_copy_of_the_default_one():
    assert handlers(edited(SYSTEMD), dump.CRI_V2)["nvidia"] == {
        "runtime_type": "io.containerd.runc.v2",
        "base_runtime_spec": "/etc/spec.json",
        "options": {"SystemdCgroup": True, "BinaryName": "/bin/nv"},
    }


@pytest.mark.parametrize("text", [SYSTEMD, SYSTEMD.replace("\n", "\r\n")], ids=["LF", "CRLF"])
def test_the_text_is_only_added_to_and_absent_gives_it_back(text):
    after = edited(text).content

    assert after.startswith(text)
    assert after.count("\r\n") in (0, after.count("\n"))
    assert edited(after).content == after
    assert edited(after, request=ABSENT).content == text


@pytest.mark.parametrize(
    ("text", "major", "table", "names"),
    [
        ("", 1, "cri", ["runc", "nvidia"]),
        ("version = 2\n", 1, dump.CRI_V2, ["runc", "nvidia"]),
        ("version = 2\n", 2, dump.CRI_V2, ["nvidia"]),
        ("version = 3\n", 2, dump.CRI_V3, ["nvidia"]),
        (None, 2, dump.CRI_V3, ["nvidia"]),
    ],
)
def test_tables_are_named_for_the_files_version_and_runc_is_kept(text, major, table, names):
    assert list(handlers(edited(text, major), table)) == names


def test_the_last_import_that_has_the_cri_table_is_edited():
    folder = {
        "/d/a.toml": SYSTEMD,
        "/d/b.toml": 'version = 2\nimports = ["../c.toml"]\n',
        "/c.toml": 'version = 2\nimports = ["d/a.toml", "d/b.toml"]\n',
    }

    files = with_imports(File("/c.toml", folder["/c.toml"]), lambda paths: [File(path, folder[path]) for path in paths])

    assert Config(files, 1).edit(PRESENT)[1].path == "/d/a.toml"


def test_broken_toml_is_refused_with_its_line():
    with pytest.raises(Failure, match=r"/c\.toml.*line 2"):
        edited("version = 2\n[plugins\n")


def test_a_lost_setting_is_a_surprise_that_shows_no_value():
    runc = f"[{V3}.containerd]\ndefault_runtime_name = 'runc'\n[{V3}.containerd.runtimes.runc]\nruntime_type = 't'\n"
    nvidia = f"[{V3}.containerd.runtimes.nvidia]\nruntime_type = 't'\n[{V3}.containerd.runtimes.nvidia.options]\nBinaryName = '/bin/nv'\n"
    before = dump.parse(f"password = 'hunter2'\n{runc}")

    assert effects.surprises(before, dump.parse(f"password = 'hunter2'\n{runc}{nvidia}"), PRESENT) == []
    assert effects.surprises(before, dump.parse(runc + nvidia), PRESENT) == ["password isn't as meant"]


KEYS = st.sampled_from(["a", "b", "io.c.v1", "d-e"])
VALUES = st.one_of(st.booleans(), st.integers(2, 9), st.text("ab#[]= '\"", max_size=5))
DATA = st.dictionaries(KEYS, st.recursive(VALUES, lambda inner: st.dictionaries(KEYS, inner), max_leaves=8))


def flattened(data, path=()):
    return {
        inner: leaf
        for key, value in data.items()
        for inner, leaf in (
            flattened(value, (*path, key)) if isinstance(value, dict) else {(*path, key): value}
        ).items()
    }


@given(DATA)
def test_the_hosts_dump_reader_agrees_with_a_toml_parser(data):
    assert dump.parse(tomlkit.dumps(data)) == flattened(data)


@given(DATA, st.lists(KEYS, min_size=1, max_size=3), VALUES, st.booleans())
def test_setting_a_value_changes_nothing_else(data, table, value, dotted):
    before = flattened(data)
    text = "".join(
        f"{tomlkit.key(path).as_string()} = {tomlkit.item(leaf).as_string()}\n" for path, leaf in before.items()
    )
    text = "# kept\n" + (text if dotted else tomlkit.dumps(data))
    if any(tuple(table[:length]) in before for length in range(1, 4)):
        with pytest.raises(toml_edit.NotEditable):
            toml_edit.set_values(text, tuple(table), {"new": value})
    else:
        after = toml_edit.set_values(text, tuple(table), {"new": value})
        assert flattened(toml_edit.parse(after)) == {**before, (*table, "new"): value}
        assert "# kept\n" in after
