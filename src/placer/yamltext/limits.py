"""The sizes beyond which input is refused."""

from __future__ import annotations

import os

from placer.core.errors import PlacerError

DOCUMENT_BYTES = 32 << 20
STREAM_BYTES = 256 << 20
STREAM_VARIABLE = "PLACER_MAX_STREAM_MIB"
DEPTH = 256
ALIAS_NODES = 1_000_000
ALIAS_BYTES = 16 << 20

TOO_DEEP = f"nesting is deeper than the limit of {DEPTH} levels; flatten the document"


def stream_bytes() -> int:
    """Return the most that one file or stream may hold, which the environment can set."""
    setting = os.environ.get(STREAM_VARIABLE, "").strip()
    if not setting:
        return STREAM_BYTES
    if not (setting.isascii() and setting.isdigit() and len(setting) < 10 and int(setting)):
        raise PlacerError(f"{STREAM_VARIABLE} is {setting!r}; set it to a number of MiB, such as 1024")
    return int(setting) << 20
