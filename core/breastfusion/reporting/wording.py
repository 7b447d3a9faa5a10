"""The few words that every page and report uses. Unlike a summary, they load no model's records."""

from breastfusion.learning.thresholds import Suspicion
from breastfusion.records.result import Status

NOTICE = "Research software, not a medical device."
HEADLINES = {
    Suspicion.LOWER: "Lower suspicion",
    Suspicion.UNCERTAIN: "Intermediate suspicion",
    Suspicion.HIGHER: "Higher suspicion",
}
NO_VERDICT = "No verdict"
NO_CLEAR_LESION = "No clear lesion"
UNSCORED = {
    Status.NO_FINDING: "No finding marked",
    Status.REFUSED: "Not analysed",
    Status.ERROR: "Failed",
}
NOT_SCORED = "Not scored"
OVERESTIMATED = "At a lower prevalence, the risk is overestimated."
MEMBERS_SEE = {
    "radiomics": "Shape, brightness and texture",
    "deep": "Neural network features",
    "fusion": "Both sets of features",
}
_DENSITIES = {
    "a": "almost entirely fatty",
    "b": "scattered fibroglandular",
    "c": "heterogeneously dense",
    "d": "extremely dense",
}


def spelled_out(term: str) -> str:
    """A descriptor's term, with what it means if it is only a letter."""
    return f"{term} ({_DENSITIES[term]})" if term in _DENSITIES else term


def percent(probability: float, decimals: int = 0) -> str:
    """No model is ever certain, so this never gives 0% or 100%."""
    if probability < 0.01:
        return "<1%"
    return ">99%" if probability > 0.99 else f"{probability:.{decimals}%}"


def outcome(cancers: int, total: int) -> str:
    """How an answer turned out."""
    if not total:
        return "no image got this answer"
    return f"{cancers} of {total} with this answer were cancer"
