"""Review mammograms, breast ultrasound and H&E images with radiomics and deep features."""

import os
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from breastfusion.api import Result, analyze

__all__ = ["Result", "analyze"]

# After each product, NumPy's threads would spin on the cores that a network is about to need.
os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")


def __getattr__(name: str) -> Any:
    # On first use, so that `breastfusion --help` does not wait for the numerical libraries.
    if name in __all__:
        from breastfusion import api

        return getattr(api, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
