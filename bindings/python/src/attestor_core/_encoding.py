"""UTF-8 out of UTF-8 or UTF-16, with or without a byte-order mark."""

import codecs
from collections.abc import Iterator
from itertools import chain

# Stands in for half a unit of UTF-16, where a replacement character would silently change a value.
_INVALID = b"\xff"

_MARKS = {
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}


def encode(text: str) -> bytes:
    """Half of a surrogate pair becomes bytes that are not UTF-8, and is refused as such."""
    return text.encode("utf-8", "surrogatepass")


def _detect(start: bytes) -> tuple[str, bytes]:
    for mark, encoding in _MARKS.items():
        if start.startswith(mark):
            return encoding, start.removeprefix(mark)
    # Every file that Attestor reads starts with ASCII, so a zero byte gives UTF-16 away.
    if len(start) > 1 and min(start[:2]) == 0 and 0 < max(start[:2]) < 0x80:
        return "utf-16-le" if start[0] else "utf-16-be", start
    return "utf-8", start


def to_utf8(pieces: Iterator[bytes]) -> Iterator[bytes]:
    start = b""
    for piece in pieces:
        start += piece
        if len(start) >= len(codecs.BOM_UTF8):
            break
    encoding, start = _detect(start)
    if encoding == "utf-8":
        yield from chain([start], pieces)
        return
    decoder = codecs.getincrementaldecoder(encoding)("surrogatepass")
    for piece in chain([start], pieces):
        yield encode(decoder.decode(piece))
    undecoded, _ = decoder.getstate()
    if undecoded:
        yield _INVALID
