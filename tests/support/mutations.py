"""Damaged copies of a good sample, which reach deeper into a parser than random bytes do."""

import json
import re

_VALUES = [None, True, -1, 1e400, "", "x", "\udcff", [], [[]], [None], {}, {"x": None}]
_PIECES = [
    b'"',
    b"'",
    b"\\",
    b"[",
    b"]",
    b"[[",
    b"{",
    b"}",
    b"=",
    b":",
    b".",
    b"\n",
    b"\r",
    b"\0",
    b"\xff",
    b"- ",
    b"*a",
]
_LITERALS = [b"1", b"true", b"[]", b"{}", b"[1]", b"[{}]", b'""', b'"\\u0000"', b"2020-13-45", b"[" * 1100, b"9" * 5000]


def _spliced(sample, random):
    start = random.randrange(len(sample) + 1)
    end = start + random.choice([0, 1, 1, 5, len(sample)])
    return sample[:start] + random.choice([b"", random.randbytes(1), *_PIECES]) + sample[end:]


def _with_another_literal(sample, random):
    values = list(re.finditer(rb"(?<=[=:] ).+", sample))
    if not values:
        return sample
    chosen = random.choice(values)
    return sample[: chosen.start()] + random.choice(_LITERALS) + sample[chosen.end() :]


def _with_lines_moved(sample, random):
    lines = sample.splitlines(keepends=True) or [b""]
    lines[random.randrange(len(lines))] = random.choice([b"", *lines])
    return b"".join(lines)


def _with_another_value(data, random):
    if not data or not isinstance(data, (dict, list)) or random.random() < 0.15:
        return random.choice(_VALUES)
    key = random.choice(list(data) if isinstance(data, dict) else range(len(data)))
    changed = data.copy()
    changed[key] = _with_another_value(data[key], random)
    return changed


def mutated(sample, random):
    """Plain data is given as such, so that half its copies are still JSON."""
    if not isinstance(sample, bytes):
        if random.random() < 0.5:
            return json.dumps(_with_another_value(sample, random)).encode()
        sample = json.dumps(sample, indent=1).encode()
    for _ in range(random.randint(1, 3)):
        sample = random.choice([_spliced, _with_another_literal, _with_lines_moved])(sample, random)
    return sample
