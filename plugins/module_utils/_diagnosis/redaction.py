"""Taking secrets out of text that came from a host or a cluster."""

from __future__ import annotations

import re
from typing import Any

_URL_CREDENTIALS = re.compile(r"(?<=://)[^/\s]+@")
_NAME = r"(?:passw(?:or)?d|passphrase|pwd|token|secret|credential|api[_-]?key|access[_-]?key|private[_-]?key|key[_-]data|auth(?:orization)?|signature)"
_PATTERNS = tuple(
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"(?s)-----BEGIN [A-Z ]*PRIVATE KEY.*?(-----END [A-Z ]+-----|\Z)", "***"),
        # The rest of a key whose first line fell outside a log's tail.
        (r"(?m)^[A-Za-z0-9+/]{60,}={0,2}$", "***"),
        (r"(?i)\b(bearer|basic) +[\w.~+/=-]{12,}", r"\1 ***"),
        (rf"""(?i)({_NAME}[\w-]{{0,20}}\\?["']?(?: *= *|: +|:(?=\\?["'])))("[^"\n]*"|'[^'\n]*'|[^\s,&;]+)""", r"\1***"),
        (rf"(?i)(--[\w-]{{0,20}}{_NAME} +)\S+", r"\1***"),
        (r"(?<![\w.:/-])[\w.-]{1,64}:[^\s@/]{1,128}@(?!sha256:)(?=[\w-]+[.:])", "***@"),  # a proxy without a scheme
        (
            r"(?<![\w-])(eyJ[\w-]{8,}\.[\w-]+\.[\w-]*|nvapi-[\w-]{16,}|K10[0-9a-f]{32,}\S*|AKIA[0-9A-Z]{16}|gh[pos]_\w{20,}|hf_\w{20,})",
            "***",
        ),
    )
)


def without_credentials(text: str) -> str:
    return _URL_CREDENTIALS.sub("***@", text)


def redacted(text: str) -> str:
    text = without_credentials(text)
    for pattern, replacement in _PATTERNS:
        text = pattern.sub(replacement, text)
    return text


def redacted_throughout(data: Any) -> Any:
    if isinstance(data, dict):
        return {name: redacted_throughout(value) for name, value in data.items()}
    if isinstance(data, list):
        return [redacted_throughout(value) for value in data]
    # Most strings of a cluster are names, in which no pattern can match.
    return redacted(data) if isinstance(data, str) and not re.fullmatch(r"[a-z0-9./-]{0,19}", data) else data
