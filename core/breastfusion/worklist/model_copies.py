"""A copy of each model that a stored result came from.

With it a result keeps its own test figures, explanations and edits, whatever becomes of the folder.
"""

import shutil
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from breastfusion.cards import folder_digest
from breastfusion.records.result import ModelIdentity
from breastfusion.worklist.errors import StoreError
from breastfusion.worklist.private_files import opener_of, write_private


class ModelCopies:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def folder_of(self, model: ModelIdentity) -> Path:
        """Empty if the copy was lost, and so read like any other damaged model."""
        copy = self._folder / model.digest
        for folder in (self._folder, copy):
            with suppress(OSError):
                folder.mkdir(mode=0o700, exist_ok=True)
        return copy

    def keep(self, model: ModelIdentity) -> None:
        copy = self.folder_of(model)
        if folder_digest(copy) == model.digest:
            return
        shutil.rmtree(copy)
        for path in filter(Path.is_file, model.folder.glob("[!.]*")):
            write_private(copy / path.name, opener_of(path))
        if folder_digest(self.folder_of(model)) != model.digest:
            shutil.rmtree(copy)
            raise StoreError(
                "The model's folder has changed since the analysis, so the result was not stored. "
                "Analyse the image again."
            )

    def keep_only(self, digests: Collection[str]) -> None:
        for copy in self._folder.glob("*/"):
            if copy.name not in digests:
                shutil.rmtree(copy)
