"""The store's files. Only their owner can read them, and they are on the disk before they count."""

import hashlib
import os
import shutil
from contextlib import suppress
from pathlib import Path
from typing import Any

from breastfusion.cards import folder_digest
from breastfusion.errors import StoreError
from breastfusion.imaging.slides.files import MAIN
from breastfusion.imaging.source import Content, stream_of
from breastfusion.records.result import ModelIdentity


def source_files(folder: Path, masks: int) -> list[Path]:
    """A case's image, then its masks."""
    return [folder / MAIN, *(folder / f"mask-{index}" for index in range(masks))]


def digest(content: Content) -> bytes:
    source: Any
    try:
        with stream_of(content) as source:
            return hashlib.file_digest(source, "sha256").digest()
    except OSError as error:
        raise StoreError(
            "The image's file has been moved or deleted since it was opened, so it was not stored."
        ) from error


def write_private(path: Path, content: Content) -> bytes:
    """Returns the content's digest."""
    for folder in reversed([folder for folder in path.parents if not folder.exists()]):
        folder.mkdir(mode=0o700, exist_ok=True)
    path.touch(0o600)
    written = hashlib.sha256()
    with stream_of(content) as source, path.open("wb") as target:
        while piece := source.read(1 << 20):
            written.update(piece)
            target.write(piece)
        target.flush()
        os.fsync(target.fileno())
    return written.digest()


def remove_folder(folder: Path) -> None:
    if folder.exists():
        shutil.rmtree(folder)


def model_copy(models: Path, model: ModelIdentity) -> Path:
    """Empty if the copy was lost, and so read like any other damaged model."""
    copy = models / model.digest
    for folder in (models, copy):
        with suppress(OSError):
            folder.mkdir(mode=0o700, exist_ok=True)
    return copy


def keep_model(models: Path, model: ModelIdentity) -> None:
    """So a result keeps its test figures, explanations and edits, whatever befalls the folder."""
    copy = model_copy(models, model)
    if folder_digest(copy) == model.digest:
        return
    shutil.rmtree(copy)
    for path in filter(Path.is_file, model.folder.glob("[!.]*")):
        write_private(copy / path.name, path)
    if folder_digest(model_copy(models, model)) != model.digest:
        shutil.rmtree(copy)
        raise StoreError(
            "The model's folder has changed since the analysis, so the result was not stored. "
            "Analyse the image again."
        )
