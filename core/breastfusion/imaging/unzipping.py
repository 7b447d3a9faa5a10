"""The files of a ZIP. Nothing is unpacked by its own name, so no name can point elsewhere."""

import io
import zipfile
import zlib
from functools import partial
from typing import IO

from breastfusion.errors import InputError
from breastfusion.imaging.limits import MAX_FILE_BYTES
from breastfusion.imaging.source import Content, Source, opened

MAX_FILES = 20_000
MAX_UNPACKED_BYTES = 20_000_000_000
# What reading a damaged member raises.
DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError)
DAMAGED_MEMBER = "The file is damaged in the ZIP. Pack it again."

_ENTRY = b"PK\x01\x02"
_DIRECTORY_BYTES = 32_000_000
_ENCRYPTED = 1


def is_zip(content: bytes) -> bool:
    return content.startswith((b"PK\x03\x04", b"PK\x05\x06"))


def files_in(source: Source) -> list[tuple[str, Content]]:
    """Every limit is checked from the ZIP's directory, and no file is read past its stated size."""
    # Counted in the raw bytes, since parsing millions of entries would take a minute.
    with opened(source) as stream:
        stream.seek(max(stream.seek(0, io.SEEK_END) - _DIRECTORY_BYTES, 0))
        entries = stream.read().count(_ENTRY)
    if entries > MAX_FILES:
        raise InputError(f"The ZIP holds over {MAX_FILES:,} files, which is the limit. Split it.")
    try:
        archive = zipfile.ZipFile(io.BytesIO(source) if isinstance(source, bytes) else source)
    except (*DAMAGE, NotImplementedError, ValueError) as error:
        raise InputError("The ZIP is damaged or cut short. Copy or pack it again.") from error
    members = [member for member in archive.infolist() if not member.filename.endswith("/")]
    sizes = [member.file_size for member in members]
    if sum(sizes) > MAX_UNPACKED_BYTES or max(sizes, default=0) > MAX_FILE_BYTES:
        raise InputError(
            f"The ZIP unpacks to {sum(sizes) / 1e9:,.0f} GB. The limit is "
            f"{MAX_UNPACKED_BYTES / 1e9:.0f} GB, and {MAX_FILE_BYTES / 1e9:.0f} GB a file. "
            "Split it."
        )
    if any(member.flag_bits & _ENCRYPTED for member in members):
        raise InputError("The ZIP has a password. Unpack it, and add its files or its folder.")
    # Python unpacks the other methods without a bound on memory.
    if any(m.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for m in members):
        raise InputError(
            "The ZIP is compressed by another method than Deflate. "
            "Unpack it, and add its files or its folder."
        )
    return [(member.filename, partial(_opened, archive, member)) for member in members]


def as_source(content: Content) -> Source:
    """A member of a ZIP is read whole."""
    if not callable(content):
        return content
    try:
        with content() as member:
            return member.read()
    except DAMAGE as error:
        raise InputError(DAMAGED_MEMBER) from error


def _opened(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> IO[bytes]:
    try:
        return archive.open(member)
    except (NotImplementedError, ValueError, OverflowError) as error:
        raise zipfile.BadZipFile from error
