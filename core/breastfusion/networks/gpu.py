"""Whether a GPU could be used, and why it is not. Nothing here loads a driver or runs a program."""

import os
import platform
import shutil
from importlib.util import find_spec
from pathlib import Path

_PCI_DEVICES = Path("/sys/bus/pci/devices")
_NVIDIA, _AMD, _DISPLAY = "0x10de", "0x1002", "0x03"
_HIDDEN = ("", "-1")


def may_be_usable(backend: str) -> bool:
    """Only the back end knows, but it takes seconds to load and need not be asked in vain."""
    if (platform.system(), backend) == ("Windows", "tensorflow"):
        return False
    hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in _HIDDEN
    return not hidden and (shutil.which("nvidia-smi") is not None or _NVIDIA in _card_makers())


def why_unused(backend: str) -> str | None:
    """For a back end that has found no GPU. None if there seems to be none."""
    system, makers = platform.system(), _card_makers()
    has_driver = shutil.which("nvidia-smi") is not None
    if not (has_driver or _NVIDIA in makers):
        apple = (system, platform.machine()) == ("Darwin", "arm64")
        other = "Apple" if apple else "AMD" if _AMD in makers else None
        return other and f"The {other} GPU is not used, since only NVIDIA's are supported."
    if os.environ.get("CUDA_VISIBLE_DEVICES") in _HIDDEN:
        cause = "CUDA_VISIBLE_DEVICES hides it"
    elif not has_driver:
        cause = "its driver is not installed, or is not shared with this container"
    elif backend != "tensorflow":
        cause = f"Keras' {backend} back end does not see it. Install that with CUDA"
    elif system == "Windows":
        cause = "TensorFlow uses none on Windows. Run BreastFusion in WSL 2"
    elif not (find_spec("nvidia") and find_spec("nvidia.cudnn")):
        cause = "the CUDA libraries are missing. Install BreastFusion with its `gpu` extra"
    else:
        cause = "TensorFlow could not start it. Set TF_CPP_MIN_LOG_LEVEL=0 to read its reason"
    return f"The NVIDIA GPU is not used, since {cause}."


def _card_makers() -> set[str]:
    """Linux lists a graphics card here even if it has no driver."""
    return {
        kind.with_name("vendor").read_text().strip()
        for kind in _PCI_DEVICES.glob("*/class")
        if kind.read_text().startswith(_DISPLAY)
    }
