"""Pretrained weights: from a folder that the user chooses, or downloaded once.

`locate` gives only a file that it has verified.
"""

import errno
import os
import re
import sys
from collections.abc import Callable
from contextlib import redirect_stdout, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

# The client would report which programs it finds on this computer. It reads this on import.
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")

import huggingface_hub
import numpy as np
from huggingface_hub.errors import HfHubHTTPError
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import load_file
from tqdm import tqdm

from breastfusion.cards import half_written
from breastfusion.errors import ModelError
from breastfusion.locations import file_checksum
from breastfusion.once import downloads

FILE_NAME = "model.safetensors"
FOLDER_VARIABLE = "BREASTFUSION_WEIGHTS"
_KERAS_ADDRESS = "https://storage.googleapis.com/tensorflow/keras-applications"
_DISK_ERRORS = (errno.ENOSPC, errno.EROFS, errno.EACCES)

# The SHA-256 that each file with no pinned one had when this process first used it.
_in_use: dict[Path, str] = {}


@dataclass(frozen=True)
class HubWeights:
    # Its id on the hub.
    origin: str
    # Heads were trained on this revision's features, and are wrong on any other's.
    revision: str
    sha256: str | None = None

    def load(self) -> dict[str, NDArray[np.float32]]:
        path = self.locate()
        try:
            return load_file(path)
        except SafetensorError as error:
            raise unusable(path) from error

    @property
    def is_downloaded(self) -> bool:
        """Quick, since it does not verify the file."""
        return bool(_in_folder(self.origin, FILE_NAME) or self._cached())

    def locate(self) -> Path:
        if copy := _in_folder(self.origin, FILE_NAME):
            return _verified(copy, self.sha256)
        path = self._cached() or self._download()
        # The client names the file behind its link after the SHA-256 that the hub gave.
        stated = re.fullmatch("[0-9a-f]{64}", path.resolve().name)
        return _verified(path, self.sha256 or (stated[0] if stated else None))

    def _cached(self) -> Path | None:
        cached = huggingface_hub.try_to_load_from_cache(
            self.origin, FILE_NAME, revision=self.revision
        )
        return Path(cached) if isinstance(cached, str) else None

    def _download(self) -> Path:
        hub_id = self.origin

        class Progress(tqdm):
            def __init__(self, *args: Any, **options: Any) -> None:
                # A bar that is switched off stops counting, and the page needs the count.
                options |= {"disable": False, "desc": f"Downloading {hub_id}"}
                super().__init__(*args, **options)

            def update(self, n: float | None = 1) -> None:
                super().update(n)
                # The client has two bars, and that of bytes written lags behind.
                done = min(self.n / self.total, 1.0) if self.total else 0.0
                downloads[hub_id] = max(downloads.get(hub_id, 0.0), done)

        downloads[hub_id] = 0.0
        try:
            # With no network this fails at once, where a download would try for minutes.
            with suppress(HfHubHTTPError):
                huggingface_hub.get_hf_file_metadata(
                    huggingface_hub.hf_hub_url(hub_id, FILE_NAME, revision=self.revision)
                )
            return Path(
                huggingface_hub.hf_hub_download(
                    hub_id, FILE_NAME, revision=self.revision, tqdm_class=Progress
                )
            )
        except ImportError:
            raise
        # The client raises errors of its own, of its HTTP library and of the file system.
        except Exception as error:
            if isinstance(error, OSError) and error.errno:
                raise _not_saved(hub_id, error, "HF_HOME") from error
            address = f"https://huggingface.co/{hub_id}/resolve/{self.revision}/{FILE_NAME}"
            raise _not_downloaded(hub_id, address, FILE_NAME) from error
        finally:
            downloads.pop(hub_id, None)


@dataclass(frozen=True)
class KerasWeights:
    """The file that one of `keras.applications` downloads, kept in Keras' own cache."""

    application: str
    published_as: str
    md5: str | None = None

    @property
    def origin(self) -> str:
        return f"keras/{self.application}"

    def locate(self) -> Path:
        return _verified(self._found(), self.md5, "md5")

    def _found(self) -> Path:
        name, address = Path(self.published_as).name, f"{_KERAS_ADDRESS}/{self.published_as}"
        if copy := _in_folder(self.origin, name):
            return copy
        # Not at the top: reading a card or a stored result must not wait for the back end.
        from breastfusion.networks.runtime import keras

        try:
            # Its progress bar would land in standard output, among the results.
            with redirect_stdout(sys.stderr):
                return Path(keras.utils.get_file(name, address, cache_subdir="models"))
        # Keras reports a failed download as a bare Exception.
        except Exception as error:
            if isinstance(error, OSError) and error.errno in _DISK_ERRORS:
                raise _not_saved(self.origin, error, "KERAS_HOME") from error
            raise _not_downloaded(self.origin, address, name) from error


@dataclass(frozen=True)
class TorchvisionWeights:
    """Published only as a pickle, which is never opened here: the user converts it once."""

    model: str

    @property
    def origin(self) -> str:
        return f"torchvision/{self.model}"

    def locate(self) -> Path:
        if copy := _in_folder(self.origin, FILE_NAME):
            return _verified(copy, None)
        raise ModelError(
            f"The pretrained network {self.origin} is not on this computer. To make it, run "
            "`pip install torchvision safetensors` in any Python environment, and then "
            '`python -c "import torchvision, safetensors.torch as s; s.save_file('
            f"torchvision.models.{self.model}(weights='IMAGENET1K_V1').state_dict(), "
            f"'{FILE_NAME}')\"`. Save that file as FOLDER/{self.origin}/{FILE_NAME}, and set the "
            f"environment variable {FOLDER_VARIABLE} to FOLDER."
        )


def tensor_reader(path: Path) -> Callable[[str, tuple[int, ...]], NDArray[np.float32]]:
    """Reads tensors one by one, by name and expected shape: most of VGG's file is seldom needed."""
    try:
        file = safe_open(path, "numpy")
    except (OSError, SafetensorError) as error:
        raise unusable(path) from error

    def read(name: str, shape: tuple[int, ...]) -> NDArray[np.float32]:
        try:
            tensor = file.get_tensor(name)
        except SafetensorError as error:
            raise unusable(path) from error
        if tensor.shape != shape:
            raise unusable(path)
        return tensor.astype(np.float32, copy=False)

    return read


def checksum(path: Path, algorithm: str = "sha256") -> str:
    try:
        return file_checksum(path, algorithm)
    except OSError as error:
        raise ModelError(
            f"The weights at {path.resolve()} cannot be read ({error.strerror}). "
            "Check who may read that file."
        ) from error


def _verified(path: Path, expected: str | None, algorithm: str = "sha256") -> Path:
    if expected:
        if (found := checksum(path, algorithm)) != expected:
            raise unusable(path, f": their {algorithm} checksum is {found}, and must be {expected}")
        return path
    found = checksum(path)
    if path not in _in_use and half_written(path):
        raise unusable(path, ": part of the file is zeros, as after a copy that was stopped")
    # Networks that were built from the earlier file are still in memory.
    if _in_use.setdefault(path, found) != found:
        raise ModelError(
            f"The weights at {path.resolve()} have changed since they were first read. "
            "Start BreastFusion again."
        )
    return path


def unusable(path: Path, sign: str = "") -> ModelError:
    # In the hub's cache the path is a link, which the client would restore to the same content.
    return ModelError(
        f"The weights at {path.resolve()} are damaged, or are another network's{sign}. "
        "Delete that file and fetch it again."
    )


def _in_folder(origin: str, name: str) -> Path | None:
    folder = os.environ.get(FOLDER_VARIABLE)
    return copy if folder and (copy := Path(folder, origin, name)).is_file() else None


def _not_saved(origin: str, error: OSError, variable: str) -> ModelError:
    return ModelError(
        f"The models cannot be saved on this computer: {error.strerror}. Make room, and try again."
    ).noted(f"To keep {origin} in another folder, set the environment variable {variable} to it.")


def _not_downloaded(origin: str, address: str, name: str) -> ModelError:
    return ModelError(
        "A model is not on this computer yet, and could not be downloaded. Connect to the "
        "internet once and try again. After that it works with no network."
    ).noted(
        f"It needs the pretrained network {origin}. If this computer cannot be connected, download "
        f"{address} on another, save it here as FOLDER/{origin}/{name}, and set the environment "
        f"variable {FOLDER_VARIABLE} to FOLDER."
    )
