"""One score for a breast or a patient, from the scores of the views."""

from collections.abc import Mapping, Sequence
from statistics import fmean


def pooled_views(views: Sequence[Mapping[str, float]]) -> float:
    """From each view's members: the highest of each member, and then the mean of those."""
    return fmean(max(view[member] for view in views) for member in views[0])
