"""Opens users' text files."""

from io import BytesIO, TextIOWrapper
from pathlib import Path
from typing import TextIO

from bs4 import UnicodeDammit


def open_text(path: Path, encoding: str | None = None) -> TextIO:
    """The file as text, without its byte-order mark and with newlines of one kind."""
    known = [encoding] if encoding else []
    text = UnicodeDammit(path.read_bytes() or b" ", known, user_encodings=["utf-8", "cp1252"])
    return TextIOWrapper(BytesIO((text.unicode_markup or "").encode()), "utf-8")
