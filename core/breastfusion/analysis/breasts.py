"""Mammograms read together: one score for a breast's two views, and symmetry."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from breastfusion.imaging.region import Box
from breastfusion.learning.thresholds import Suspicion
from breastfusion.models.folder import load_model
from breastfusion.records.result import ModelIdentity, Result

# In fractions of the breast's depth and height.
_SAME_PLACE = 0.15


class BreastScore(NamedTuple):
    probability_malignant: float
    suspicion: Suspicion
    model: ModelIdentity
    forced: bool


def score_breast(cc: Sequence[Result], mlo: Sequence[Result]) -> BreastScore | None:
    """Each view may have been repeated. None unless one model that scores breasts has analysed
    both views, and either has a finding."""
    views = [[each for each in own if each.segmentation is not None] for own in (cc, mlo)]
    results = [result for own in views for result in own]
    models = {result.model for result in results}
    if not (all(views) and len(models) == 1 and any(result.findings for result in results)):
        return None
    identity = models.pop()
    if identity is None or identity.card() is None:
        return None
    marks = load_model(identity.folder).ensemble.marks_
    if marks is None or marks.breast is None:
        return None
    highest = (max((f.score for each in own for f in each.findings), default=0) for own in views)
    clear = any(not f.region.tentative for result in results for f in result.findings)
    score, suspicion = marks.breast.answer(*highest, clear=clear)
    forced = any(result.forced for result in results)
    return BreastScore(score, suspicion, identity, forced)


def places_in_breast(grey: NDArray[np.float32], boxes: Sequence[Box]) -> NDArray[np.float64]:
    """Of each box's centre: how far out from the chest wall, and how far down, from 0 to 1."""
    # Imported here, since it loads TensorFlow.
    from breastfusion.modalities.mammography.finder import view_of

    view = view_of(grey)
    return np.array([view.to_fractions(box) for box in boxes]).reshape(-1, 2, 2).mean(axis=1)


def symmetric(place: NDArray[np.float64], opposite: Iterable[NDArray[np.float64]]) -> bool:
    """Whether the same view of the other breast has a mark there too, as normal glands do."""
    return any(np.hypot(*(other - place)) < _SAME_PLACE for other in opposite)
