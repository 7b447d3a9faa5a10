"""How long the command takes to refuse bad input, against its refusal of an empty file.

    uv run python benchmarks/refusals.py

The targets are two seconds and 1 GB for the whole process. The large files are sparse, so they
take little room. The exit status is 1 if a file is not refused.
"""

import io
import json
import os
import struct
import subprocess
import sys
import tempfile
import time
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pydicom
import tifffile
from PIL import Image
from pydicom import uid
from pydicom.dataset import FileMetaDataset

GIGABYTE = 10**9
SMALL = np.arange(256, dtype=np.uint8).reshape(16, 16)


def dicom(syntax: str = uid.ExplicitVRLittleEndian, **attributes: Any) -> bytes:
    """With no pixels, unless they are given."""
    dataset, buffer = pydicom.Dataset(), io.BytesIO()
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = syntax
    usual = {"SOPClassUID": uid.SecondaryCaptureImageStorage, "SOPInstanceUID": "1.2.3"}
    dataset.update(usual | {"Rows": 2000, "Columns": 2000, "BitsAllocated": 16} | attributes)
    dataset.save_as(buffer, enforce_file_format=True)
    return buffer.getvalue()


def png_claiming(side: int) -> bytes:
    buffer = io.BytesIO()
    Image.fromarray(SMALL).save(buffer, "PNG")
    png = buffer.getvalue()
    header = b"IHDR" + struct.pack(">II", side, side) + png[24:29]
    return png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:]


def tiff(pages: int, claimed_side: int = 16) -> bytes:
    buffer = io.BytesIO()
    tifffile.imwrite(buffer, np.tile(SMALL, (pages, 1, 1)), tile=(16, 16), metadata=None)
    buffer.seek(0)
    with tifffile.TiffFile(buffer) as file:
        for name in ("ImageWidth", "ImageLength"):
            file.pages.first.tags[name].overwrite(claimed_side)
    return buffer.getvalue()


def inputs() -> Iterator[tuple[str, bytes, int]]:
    """What each file is, how it starts, and the size to which zeros fill it."""
    endless = struct.pack("<HH2sxxI", 0x5200, 0x9230, b"SQ", 0xFFFFFFFF)
    item = struct.pack("<HHI", 0xFFFE, 0xE000, 0)
    private = struct.pack("<HH2sxxI", 0x0029, 0x1010, b"OB", 2 * GIGABYTE)
    deflated = dicom(uid.DeflatedExplicitVRLittleEndian, NumberOfFrames=40, PixelData=bytes(2**26))
    yield "An empty file", b"", 0
    yield "5 GB", dicom(), 5 * GIGABYTE
    yield "A PNG of 900 million pixels", png_claiming(30_000), 0
    yield "A TIFF that claims 3,600 million pixels", tiff(1, claimed_side=60_000), GIGABYTE
    yield "A TIFF of 10,001 pages", tiff(10_001), 0
    yield "DICOM with 20,000 frames", dicom(NumberOfFrames=20_000), 0
    yield "DICOM that inflates to 320 MB", deflated, 0
    yield "DICOM with 2 GB of private data and no pixels", dicom() + private, 2 * GIGABYTE
    yield "DICOM with a million items", dicom() + endless + item * 10**6, 0
    yield "DICOM that goes on as 3 GB of zeros", b"DICM", 3 * GIGABYTE
    yield "A JPEG that goes on as 3 GB of zeros", b"\xff\xd8\xff\xe0\0\2", 3 * GIGABYTE


def refuse(path: Path) -> tuple[dict[str, Any], float, float, float]:
    """The result, the seconds on the clock and on the processor, and the peak gigabytes."""
    command = [sys.executable, "-m", "breastfusion", "analyze", str(path), "--json"]
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        _, _, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        result = json.loads(process.communicate()[0])
    unit = 1 if sys.platform == "darwin" else 1024
    return result, seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * unit / GIGABYTE


def main(path: Path) -> int:
    baseline, statuses = 0.0, set()
    for name, start, size in inputs():
        path.write_bytes(start)
        os.truncate(path, max(size, len(start)))
        result, seconds, busy, gigabytes = refuse(path)
        baseline = baseline or busy
        statuses.add(result["status"])
        print(
            f"{name}: {seconds:.2f} s, {busy:.2f} s of processor time ({busy / baseline:.1f}× the "
            f"empty file), at most {gigabytes:.2f} GB\n  {result['reason']}"
        )
    return int(statuses != {"error"})


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        sys.exit(main(Path(folder, "input")))
