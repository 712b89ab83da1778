"""UTF-8 out of UTF-8, or of the encoding that a byte-order mark names."""

import codecs
from collections.abc import Iterator
from itertools import chain


def encode(text: str) -> bytes:
    """Half of a surrogate pair becomes bytes that are not UTF-8, and is refused as such."""
    return text.encode("utf-8", "surrogatepass")


def to_utf8(pieces: Iterator[bytes]) -> Iterator[bytes]:
    start = b""
    for piece in pieces:
        start += piece
        if len(start) >= len(codecs.BOM_UTF8):
            break
    if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        yield from map(encode, codecs.iterdecode(chain([start], pieces), "utf-16", "replace"))
    else:
        yield from chain([start.removeprefix(codecs.BOM_UTF8)], pieces)
