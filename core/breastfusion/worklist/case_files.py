"""The store's folder of files for each case: its image, its masks and its results."""

import shutil
import sqlite3
from pathlib import Path
from uuid import uuid4

import msgspec

from breastfusion.records.result import Result
from breastfusion.worklist.new_case import NewCase, Settings
from breastfusion.worklist.private_files import opener_of, write_private
from breastfusion.worklist.result_files import packed
from breastfusion.worklist.stored_case import StoredCase


class CaseFiles:
    """`name` is that of a case's own folder."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def write_sources(self, name: str, case: NewCase) -> list[bytes]:
        """Returns their digests, the image's first."""
        paths = self._sources(name, len(case.masks))
        return list(map(write_private, paths, (case.image, *case.masks)))

    def write_result(self, name: str, result: Result) -> str:
        """Returns the new file's name."""
        file = f"result-{uuid4().hex}.npz"
        write_private(self.folder / name / file, opener_of(packed(result)))
        return file

    def record(self, row: sqlite3.Row) -> StoredCase:
        image, *masks = self._sources(row["folder"], row["masks"])
        analysed = row["status"] not in ("waiting", "error")
        results = dict.fromkeys((row["first_file"], row["latest_file"]) if analysed else ())
        return StoredCase(
            row["number"],
            row["revision"],
            image,
            tuple(masks),
            msgspec.json.decode(row["settings"], type=Settings),
            tuple(image.parent / file for file in results),
            row["public_patient"],
        )

    def remove_old_results(self, row: sqlite3.Row) -> None:
        written = (self.folder / row["folder"]).glob("result-*")
        for path in set(written) - set(self.record(row).results):
            path.unlink()

    def remove(self, name: str, *, ignore_errors: bool = False) -> None:
        if (self.folder / name).exists():
            shutil.rmtree(self.folder / name, ignore_errors)

    def _sources(self, name: str, masks: int) -> list[Path]:
        files = ["image", *(f"mask-{index}" for index in range(masks))]
        return [self.folder / name / file for file in files]
