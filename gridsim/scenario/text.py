"""Opens users' text files."""

from pathlib import Path
from typing import TextIO

from charset_normalizer import from_path

from gridsim.errors import Fault, InputError

# Short files give too little evidence to tell one Windows code page from another.
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]


def open_text(path: Path, encoding: str | None = None) -> TextIO:
    """The file as text, without its byte-order mark and with newlines of one kind."""
    match = from_path(path, cp_isolation=[encoding] if encoding else _ENCODINGS, threshold=1).best()
    if match is None:
        message = f"is not text in {encoding or 'UTF-8, UTF-16 or Windows-1252'}. Save it as UTF-8."
        raise InputError(Fault(message, path))
    return path.open(encoding="utf_8_sig" if match.encoding == "utf_8" else match.encoding)
