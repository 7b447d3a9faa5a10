"""Pretrained weights: from a folder that the user chooses, or downloaded once by hub id."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import huggingface_hub
import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import load_file
from tqdm import tqdm

from breastfusion.errors import ModelError

FILE_NAME = "model.safetensors"
FOLDER_VARIABLE = "BREASTFUSION_WEIGHTS"

# The fraction done of each download under way, by hub id, for a page to show.
downloads: dict[str, float] = {}


@dataclass(frozen=True)
class HubWeights:
    hub_id: str
    # Heads were trained on this revision's features, and are wrong on any other's.
    revision: str

    def load(self) -> dict[str, NDArray[np.float32]]:
        path = self.locate()
        try:
            return load_file(path)
        except SafetensorError as error:
            raise ModelError(
                f"The weights at {path} are damaged. Delete that file and fetch it again."
            ) from error

    def locate(self) -> Path:
        folder = os.environ.get(FOLDER_VARIABLE)
        if folder and (copy := Path(folder, self.hub_id, FILE_NAME)).is_file():
            return copy
        cached = huggingface_hub.try_to_load_from_cache(
            self.hub_id, FILE_NAME, revision=self.revision
        )
        return Path(cached) if isinstance(cached, str) else self._download()

    def _download(self) -> Path:
        hub_id = self.hub_id

        class Progress(tqdm):
            def __init__(self, *args: Any, **options: Any) -> None:
                # A bar that is switched off stops counting, and the page needs the count.
                options |= {"disable": False, "desc": f"Downloading {hub_id}"}
                options.pop("name", None)
                super().__init__(*args, **options)

            def update(self, n: float | None = 1) -> None:
                super().update(n)
                downloads[hub_id] = min(self.n / self.total, 1.0) if self.total else 0.0

        downloads[hub_id] = 0.0
        try:
            return Path(
                huggingface_hub.hf_hub_download(
                    hub_id, FILE_NAME, revision=self.revision, tqdm_class=Progress
                )
            )
        # The client raises errors of its own, of its HTTP library and of the file system.
        except Exception as error:
            raise ModelError(
                f"The pretrained network {hub_id} is not on this computer and could not be "
                "downloaded. Connect to the internet once and try again. Or, on another computer, "
                f"download https://huggingface.co/{hub_id}/resolve/{self.revision}/{FILE_NAME}, "
                f"save it here as FOLDER/{hub_id}/{FILE_NAME}, and set the environment variable "
                f"{FOLDER_VARIABLE} to FOLDER."
            ) from error
        finally:
            downloads.pop(hub_id, None)
