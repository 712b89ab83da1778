"""A folder that may be a stranger's: nothing in it leads outside, or blocks its reader."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from ._content import CHUNK_BYTES, most_bytes_saved, too_large
from ._errors import InputError

_MAX_LINKS = 40
_LEAVES = "it is a link that leaves the folder"

# Windows has neither.
_CAUTIOUS: int = getattr(os, "O_NOFOLLOW", 0) | getattr(os, "O_NONBLOCK", 0)


@contextmanager
def _naming(path: object) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}") from error


class Folder:
    def __init__(self, path: object, what: str) -> None:
        if not isinstance(path, str | os.PathLike) or not path or "\0" in str(path):
            raise InputError(f"{what}, or a folder's path")
        with _naming(path):
            self.path = Path(os.path.realpath(path, strict=True))
            if not self.path.is_dir():
                raise OSError("it is not a folder")

    def names(self, below: str = ".") -> list[str]:
        with _naming(self.path / below):
            return [it.name for it in self._resolve(below).iterdir()]

    def read(self, name: str, limit: int) -> bytes:
        with _naming(self.path / name), self._open(name) as file:
            if os.fstat(file.fileno()).st_size > most_bytes_saved(limit):
                raise too_large(self.path / name, limit)
            return file.read()

    def head(self, name: str, length: int) -> bytes:
        with _naming(self.path / name), self._open(name) as file:
            return file.read(length)

    def stream(self, name: str) -> Iterator[bytes]:
        with _naming(self.path / name), self._open(name) as file:
            while chunk := file.read(CHUNK_BYTES):
                yield chunk

    def _open(self, name: str) -> BinaryIO:
        path = self._resolve(name)
        if not stat.S_ISREG(path.lstat().st_mode):
            raise OSError("it is not a plain file")
        return open(path, "rb", opener=lambda it, flags: os.open(it, flags | _CAUTIOUS))

    def _resolve(self, name: str) -> Path:
        """Follows links one step at a time, so that not even a look is taken outside."""
        ahead, reached, links = list(Path(name).parts), self.path, 0
        while ahead:
            part = ahead.pop(0)
            if part == "..":
                if reached == self.path:
                    raise OSError(_LEAVES)
                reached = reached.parent
            elif _is_link(reached / part):
                target, links = (reached / part).readlink(), links + 1
                if target.anchor:
                    raise OSError(_LEAVES)
                if links > _MAX_LINKS:
                    raise OSError("it leads through too many links")
                ahead[:0] = target.parts
            else:
                reached /= part
        return reached


def _is_link(path: Path) -> bool:
    """On Windows a junction is a link too: it has a mount point's reparse tag."""
    found = path.lstat()
    return stat.S_ISLNK(found.st_mode) or getattr(found, "st_reparse_tag", 0) == 0xA0000003
