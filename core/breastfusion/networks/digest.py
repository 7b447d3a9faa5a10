"""The digest of an input file's content, by which cached results are recognised."""

from pathlib import Path

from breastfusion.locations import file_checksum


def file_digest(path: Path) -> str | None:
    """None for a file that cannot be read: whoever reads it next reports the cause."""
    try:
        return file_checksum(path)
    except OSError:
        return None
