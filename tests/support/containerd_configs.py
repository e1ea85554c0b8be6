"""containerd configs as people write them, for property tests."""

import json
from dataclasses import dataclass

from hypothesis import strategies as st

CRI = {1: "cri", 2: "io.containerd.grpc.v1.cri", 3: "io.containerd.cri.v1.runtime", 4: "io.containerd.cri.v1.runtime"}
RUNC = "io.containerd.runc.v2"


def flattened(data, path=()):
    pairs = (
        flattened(value, (*path, key)) if isinstance(value, dict) else {(*path, key): value}
        for key, value in data.items()
    )
    return {inner: leaf for each in pairs for inner, leaf in each.items()}


def _key(*names, quote='"'):
    return ".".join(f"{quote}{name}{quote}" if "." in name else name for name in names)


def _inline(value):
    if not isinstance(value, dict):
        return json.dumps(value)
    return "{ " + ", ".join(f"{_key(name)} = {_inline(each)}" for name, each in value.items()) + " }"


def _lines(draw, data, path):
    """Each table under a header, as dotted keys, or inline."""
    indent, later = draw(st.sampled_from(["", "  ", "\t"])), []
    header = _key(*path, quote=draw(st.sampled_from("\"'")))
    lines = [f"{indent}[{header}]"] if path else []
    for name, value in data.items():
        lines += draw(st.sampled_from([[], [], [""], [f"{indent}# about {name} = [x]"]]))
        forms = ["header", "header", "inline", "dotted"] if len(path) >= 2 else ["header"]
        form = draw(st.sampled_from(forms)) if isinstance(value, dict) else "inline"
        if form == "header":
            later.append(name)
        elif form == "dotted":
            lines += [f"{indent}{_key(name, *inner)} = {json.dumps(leaf)}" for inner, leaf in flattened(value).items()]
        else:
            lines.append(f"{indent}{_key(name)} = {_inline(value)}{draw(st.sampled_from(['', '  # why']))}")
    return lines + [line for name in later for line in _lines(draw, data[name], (*path, name))]


@st.composite
def _cri_settings(draw, containerd):
    options = st.fixed_dictionaries({"SystemdCgroup": st.booleans()}, optional={"Root": st.just("/run/r")})
    optional = {"options": options, "base_runtime_spec": st.just("/etc/spec.json"), "pod_annotations": st.just(["a.*"])}
    runc = st.fixed_dictionaries({"runtime_type": st.just(RUNC)}, optional=optional)
    others = {
        "crun": runc.map(lambda each: {**each, "options": {**each.get("options", {}), "BinaryName": "crun"}}),
        "kata": st.just({"runtime_type": "io.containerd.kata.v2"}),
    }
    runtimes = draw(st.none() | st.fixed_dictionaries({"runc": runc}, optional=others))
    cri = {"max_container_log_line_size": 4096, "cni": {"conf_dir": "/etc/mine"}}
    if containerd >= (1, 7) and draw(st.booleans()):
        cri["enable_cdi"] = draw(st.booleans())
    if runtimes:
        default = draw(st.sampled_from([{}, *({"default_runtime_name": name} for name in runtimes)]))
        cri["containerd"] = {**default, "runtimes": runtimes}
    return cri


@dataclass(frozen=True)
class Tree:
    texts: dict[str, str]
    is_linked: bool

    def __call__(self, folder):
        (folder / "conf.d").mkdir(parents=True)
        for name, text in self.texts.items():
            (folder / name).write_bytes(text.replace("@", str(folder)).encode())
        if self.is_linked and self.texts:
            (folder / "config.toml").rename(folder / "real.toml")
            (folder / "config.toml").symlink_to("real.toml")
        return folder


@st.composite
def configs(draw, containerd):
    newest = 2 if containerd < (2,) else 3 if containerd < (2, 3) else 4
    version, shape = (
        draw(st.sampled_from(range(newest, 0, -1))),
        draw(st.sampled_from(["root"] * 4 + ["import", "import", "both", "no CRI", "no file"])),
    )
    head = {"version": version} if version > 1 or draw(st.booleans()) else {}
    trees = {"config.toml": {**head, "oom_score": 7}}
    if draw(st.integers(0, 3)) == 3:
        others = ["btrfs" if version == 1 else "io.containerd.snapshotter.v1.btrfs"] * draw(st.booleans())
        trees["config.toml"]["disabled_plugins"] = [CRI[min(version, 2)], *others]
    if shape in ("root", "both"):
        trees["config.toml"]["plugins"] = {CRI[version]: draw(_cri_settings(containerd))}
    if shape in ("import", "both"):
        trees["config.toml"]["imports"] = [draw(st.sampled_from(["@/conf.d/*.toml", "conf.d/cri.toml"]))]
        trees["conf.d/cri.toml"] = {**head, "plugins": {CRI[version]: draw(_cri_settings(containerd))}}
    newline, has_last = draw(st.sampled_from(["\n", "\n", "\r\n"])), draw(st.booleans())
    texts = {name: newline.join(_lines(draw, data, ())) + newline * has_last for name, data in trees.items()}
    return Tree({} if shape == "no file" else texts, draw(st.booleans()))
