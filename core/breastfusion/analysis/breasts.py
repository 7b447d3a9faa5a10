"""Mammograms read together: one score for a breast's two views."""

from collections.abc import Sequence
from typing import NamedTuple

from breastfusion.learning.thresholds import Suspicion
from breastfusion.models.folder import load_model
from breastfusion.records.result import ModelIdentity, Result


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
    if identity is None or identity.card() is None or results[0].cautions.no_skill:
        return None
    marks = load_model(identity.folder).ensemble.marks_
    if marks is None or marks.breast is None:
        return None
    highest = (max((f.score for each in own for f in each.findings), default=0) for own in views)
    clear = any(not f.region.tentative for result in results for f in result.findings)
    score, suspicion = marks.breast.answer(*highest, clear=clear)
    forced = any(result.forced for result in results)
    return BreastScore(score, suspicion, identity, forced)
