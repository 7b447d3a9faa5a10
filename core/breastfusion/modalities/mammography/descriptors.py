"""The BI-RADS lexicon for a mass in a mammogram, and for the breast's density."""

import numpy as np
from numpy.typing import NDArray

from breastfusion.modalities.mammography.breast import find_breast
from breastfusion.modalities.profile import Lexicon
from breastfusion.preprocessing.geometry import resized
from breastfusion.preprocessing.morphology import reduced

_WORKING_SIDE = 768
_SHAPE, _BLOCKS = (196, 112), (4, 7, 10)


def breast_features(grey: NDArray[np.float32]) -> NDArray[np.float32] | None:
    """The encoder's mean token over the breast. None for a crop, which has no skin line."""
    # Imported here, since reading a stored result needs no network.
    from breastfusion.modalities.mammography.finder import view_of
    from breastfusion.modalities.segmenter import encode

    small = reduced(grey, _WORKING_SIDE)
    breast = find_breast(small)
    if breast.mask.all() or not breast.mask.any():
        return None
    cut_out, _, even, _ = view_of(small).steps
    tokens = encode(resized(even.picture, _SHAPE), _BLOCKS).astype(np.float32)
    cover = resized(cut_out.picture > 0, tokens.shape[:2]) + 1e-6
    return np.tensordot(cover / cover.sum(), tokens, 2)


def _load() -> None:
    from breastfusion.networks.backbones import encoder

    encoder(_SHAPE, _BLOCKS).warm_up()


LEXICON = Lexicon(
    finding={
        "shape": ("oval", "round", "irregular"),
        "margin": ("circumscribed", "obscured", "indistinct", "microlobulated", "spiculated"),
    },
    image={"density": ("a", "b", "c", "d")},
    image_features=breast_features,
    load=_load,
)
