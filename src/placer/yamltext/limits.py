"""The sizes beyond which input is refused."""

DOCUMENT_BYTES = 32 << 20
STREAM_BYTES = 256 << 20
DEPTH = 256
ALIAS_NODES = 1_000_000

TOO_DEEP = f"nesting is deeper than the limit of {DEPTH} levels; flatten the document"
