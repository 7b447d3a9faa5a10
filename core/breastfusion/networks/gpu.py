"""Why a computer's GPU is not in use. Nothing here loads a driver or starts a program."""

import os
import platform
import shutil
from importlib.util import find_spec
from pathlib import Path

_PCI_DEVICES = Path("/sys/bus/pci/devices")
_NVIDIA, _AMD, _DISPLAY = "0x10de", "0x1002", "0x03"


def why_unused(backend: str) -> str | None:
    """For a back end that has found no GPU. None if there seems to be none."""
    system, makers = platform.system(), _card_makers()
    has_driver = shutil.which("nvidia-smi") is not None
    if not (has_driver or _NVIDIA in makers):
        apple = (system, platform.machine()) == ("Darwin", "arm64")
        other = "Apple" if apple else "AMD" if _AMD in makers else None
        return other and f"The {other} GPU is not used, since only NVIDIA's are supported."
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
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
