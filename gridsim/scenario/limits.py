"""The largest input that gridsim accepts. Each limit is checked before the memory is taken."""

from collections.abc import Callable
from pathlib import Path
from zipfile import BadZipFile, ZipFile

import psutil

from gridsim.errors import Fault, InputError

SCENARIO_BYTES = 10**6
YAML_DEPTH = 20
YAML_VALUES = 500_000  # with every alias written out
DATA_FILE_BYTES = 2 * 10**9
MEMORY_SHARE = 0.8  # of the machine's


def require_file(path: Path, limit_bytes: int, fix: str) -> int:
    """The size of a readable file within the limit: unpacked, as a workbook is a zip archive."""
    if not path.is_file():
        problem = "is not a file" if path.exists() else "there is no such file"
        raise InputError(Fault(f"{problem}. Check the path.", path))
    size = path.stat().st_size
    try:
        with ZipFile(path) as archive:
            size = max(size, sum(member.file_size for member in archive.infolist()))
    except PermissionError:
        message = "may not be read. Check its permissions, and close it in other programs."
        raise InputError(Fault(message, path)) from None
    except BadZipFile:
        pass
    if size > limit_bytes:
        message = f"holds {_amount(size)}, and the limit is {_amount(limit_bytes)}. {fix}"
        raise InputError(Fault(message, path))
    return size


def require_memory(needed_bytes: int, fault: Callable[[str], Fault], cause: str, fix: str) -> None:
    """Refuse work that cannot fit in memory. `fault` places the message in the input."""
    limit_bytes = int(MEMORY_SHARE * psutil.virtual_memory().total)
    if needed_bytes > limit_bytes:
        sizes = f"{_amount(needed_bytes)} of memory, and the limit here is {_amount(limit_bytes)}"
        raise InputError(fault(f"{cause} would need about {sizes}. {fix}"))


def _amount(size_bytes: int) -> str:
    megabytes = min(size_bytes, 10**24) / 1e6
    return f"{megabytes / 1000:,.1f} GB" if megabytes >= 1000 else f"{megabytes:.1f} MB"
