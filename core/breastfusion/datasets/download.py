"""Fetching BrEaST from its publisher, The Cancer Imaging Archive, into the user's own folder."""

import io
import os
import re
import tempfile
import urllib.request
import zipfile
import zlib
from collections.abc import Callable
from http.client import HTTPException
from pathlib import Path, PurePosixPath
from urllib.error import HTTPError

from breastfusion.datasets.public import breast_usg
from breastfusion.errors import BreastFusionError, InputError
from breastfusion.locations import data_root

# Names another web folder that holds the two files.
MIRROR_VARIABLE = "BREASTFUSION_BREAST_URL"
PUBLISHER = "https://www.cancerimagingarchive.net/wp-content/uploads"
TABLE = "BrEaST-Lesions-USG-clinical-data-Dec-15-2023.xlsx"
IMAGES = "BrEaST-Lesions_USG-images_and_masks-Dec-15-2023.zip"
USUAL_BYTES = 70_000_000
MAX_BYTES = 200_000_000
MAX_FILES = 2_000

_TIMEOUT_S = 30
_PICTURE = re.compile(r"case\d{1,6}(_\w{1,20})?\.(png|jpg)", re.ASCII)
_TOO_LARGE = "The download is far larger than BrEaST, so it was stopped. Nothing was kept."
_NOT_BREAST = "The download is damaged, or is not BrEaST. Nothing was kept. Try again later."


def breast_folder() -> Path:
    """It exists only once the download is whole."""
    return data_root() / "samples" / "BrEaST"


def download_breast(progress: Callable[[float], object]) -> Path:
    """`progress` is told the share that has arrived. A copy that is there already is kept."""
    folder = breast_folder()
    if folder.exists():
        return folder
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".download-", dir=folder.parent) as scratch:
            staged = Path(scratch, folder.name)
            staged.mkdir()
            (staged / TABLE).write_bytes(_fetched(TABLE, lambda share: None))
            _unpack(_fetched(IMAGES, progress), staged)
            _require_whole(staged)
            (staged / "CREDIT.txt").write_text(f"{breast_usg.ATTRIBUTION}\n", "utf-8")
            # Another visitor may have finished first.
            if not folder.exists():
                staged.rename(folder)
    except OSError as error:
        raise BreastFusionError(
            f"The real cases cannot be saved: {error.strerror}. Make room, and try again."
        ).noted(
            f"They go to {folder.parent}. Set BREASTFUSION_HOME to move that folder."
        ) from error
    return folder


def _fetched(name: str, progress: Callable[[float], object]) -> bytes:
    address = f"{(os.environ.get(MIRROR_VARIABLE) or PUBLISHER).rstrip('/')}/{name}"
    content = io.BytesIO()
    try:
        request = urllib.request.Request(address, headers={"User-Agent": "BreastFusion"})
        with urllib.request.urlopen(request, timeout=_TIMEOUT_S) as response:
            size = int(response.headers.get("Content-Length", 0))
            while max(size, content.tell()) <= MAX_BYTES and (piece := response.read(2**18)):
                content.write(piece)
                progress(min(content.tell() / (size or USUAL_BYTES), 1))
    except HTTPError as error:
        raise BreastFusionError(
            f"The publisher of the real cases answered with error {error.code}. Try again later."
        ).noted(
            f"The address was {address}. You can also get the files from "
            "https://doi.org/10.7937/9WKK-Q141 and open their folder."
        ) from error
    except (OSError, HTTPException, ValueError) as error:
        raise BreastFusionError(
            "The real cases could not be downloaded. Connect to the internet once and try again. "
            "On a hospital's network, the firewall may be blocking The Cancer Imaging Archive."
        ).noted(f"{address} cannot be reached ({getattr(error, 'reason', error)}).") from error
    if max(size, content.tell()) > MAX_BYTES:
        raise BreastFusionError(_TOO_LARGE)
    if content.tell() < size:
        raise BreastFusionError("The download broke off. Check the network, and try again.")
    return content.getvalue()


def _unpack(content: bytes, folder: Path) -> None:
    """Only the pictures, each under its bare name, so that no entry can lead out of `folder`."""
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            members = archive.infolist()
            if len(members) > MAX_FILES or sum(each.file_size for each in members) > MAX_BYTES:
                raise BreastFusionError(_TOO_LARGE)
            for member in members:
                if _PICTURE.fullmatch(name := PurePosixPath(member.filename).name):
                    with archive.open(member) as picture:
                        (folder / name).write_bytes(picture.read(member.file_size))
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise BreastFusionError(_NOT_BREAST) from error


def _require_whole(folder: Path) -> None:
    try:
        cases = list(breast_usg.read(folder))
    except (InputError, ValueError) as error:
        raise BreastFusionError(_NOT_BREAST) from error
    if not cases or not all(case.image.is_file() for case in cases):
        raise BreastFusionError(_NOT_BREAST)
