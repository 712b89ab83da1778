"""Takes a caller's files as the command line takes them, and with its limits."""

import io
from collections.abc import Callable, Iterable, Iterator

from ._encoding import encode, to_utf8
from ._errors import InputError, VerificationError

# wasmtime widens each byte to a value of its own, and larger chunks fall out of the CPU's cache.
CHUNK_BYTES = 16 << 10
MAX_SMALL_FILE_BYTES = 1 << 20
MAX_DOCUMENT_BYTES = 192 << 20


def too_large(what: object, limit: int) -> InputError:
    return InputError(f"{what}: the file is larger than the limit of {limit >> 10} KiB")


def most_bytes_saved(limit: int) -> int:
    """UTF-16 takes up to twice the room."""
    return 2 * limit + 2


def read_text(content: object, what: str, limit: int = MAX_SMALL_FILE_BYTES) -> str:
    """With a line feed for every kind of line end."""
    if content is None:
        raise InputError(f"{what} is missing")
    if not isinstance(content, str | bytes | bytearray):
        raise InputError(f"{what} must be str or bytes")
    if len(content) > most_bytes_saved(limit):
        raise too_large(what, limit)
    data = b"".join(to_utf8(_chunks(content)))
    if len(data) > limit:
        raise too_large(what, limit)
    try:
        return data.decode().replace("\r\n", "\n").replace("\r", "\n")
    except UnicodeDecodeError:
        why = "the text is neither UTF-8 nor UTF-16 with a byte-order mark; save the file as UTF-8"
        raise InputError(f"{what}: {why}") from None


def read_checkpoint(content: object) -> str:
    """An export's own. If that is not even a small text, the export has been altered."""
    try:
        return read_text(content, "the checkpoint")
    except InputError as error:
        if isinstance(content, str | bytes | bytearray):
            raise VerificationError("altered", str(error)) from None
        raise


def read_key(content: object) -> str | None:
    if content is None:
        return None
    key = read_text(content, "the key").strip()
    if key.startswith("PRIVATE+"):
        raise InputError("that is the private key; `attestor key` prints the public one")
    return key


def pour(deeds: object, feed: Callable[[bytes], bool]) -> None:
    """Hands the deeds to `feed`, as UTF-8, for as long as that returns true."""
    for chunk in to_utf8(_chunks(deeds)):
        if not feed(chunk):
            return


def _pieces(source: object) -> Iterable[object]:
    if isinstance(source, str):
        return [encode(source)]
    if isinstance(source, bytes | bytearray | memoryview):
        return [source]
    if isinstance(source, io.BufferedIOBase | io.RawIOBase):
        # Iterating would read a line at a time, however long it is.
        return iter(lambda: source.read(CHUNK_BYTES), b"")
    if isinstance(source, Iterable):
        return source
    raise InputError("the deeds must be str, bytes, a binary file or an iterable of bytes")


def _chunks(source: object) -> Iterator[bytes]:
    for piece in _pieces(source):
        if not isinstance(piece, bytes | bytearray | memoryview):
            raise InputError("each piece of the deeds must be bytes; open a file with 'rb'")
        for at in range(0, len(piece), CHUNK_BYTES):
            yield bytes(piece[at : at + CHUNK_BYTES])
