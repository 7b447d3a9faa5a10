"""A result in words, the same on a page, in a PDF and in a DICOM report."""

from breastfusion.imaging.scan import Spacing
from breastfusion.learning.roi_source import RoiSource
from breastfusion.learning.thresholds import Suspicion, Thresholds
from breastfusion.records.result import Result, Status

NOTICE = "Research software, not a medical device."
FORCED = (
    "Forced result: the model would have refused this image as unfamiliar, "
    "so its answer may mean nothing."
)
HEADLINES = {
    Suspicion.LOWER: "Lower suspicion",
    Suspicion.UNCERTAIN: "Too close to call",
    Suspicion.HIGHER: "Higher suspicion",
}
TESTED_ON = {
    RoiSource.AUTOMATIC: "automatic outlines",
    RoiSource.SUPPLIED: "supplied outlines",
    RoiSource.CROP: "ready-made crops",
    RoiSource.WHOLE: "no outlines",
}


def percent(probability: float) -> str:
    """No model is ever certain, so this never gives 0% or 100%."""
    if probability < 0.01:
        return "<1%"
    return ">99%" if probability > 0.99 else f"{probability:.0%}"


def legend(thresholds: Thresholds) -> list[str]:
    return [f"Lower: under {thresholds.lower:.0%}", f"Higher: from {thresholds.higher:.0%}"]


def scale(spacing: Spacing) -> str:
    sides = dict.fromkeys(f"{side:.3g}" for side in (spacing.column_mm, spacing.row_mm))
    return f"{' × '.join(sides)} mm a pixel ({spacing.source})"


def headline(result: Result) -> str:
    if result.suspicion:
        return HEADLINES[result.suspicion]
    if classes := result.class_probabilities:
        return f"Most like: {max(classes, key=classes.__getitem__)}"
    return "No finding marked" if result.status is Status.NO_FINDING else "Not analysed"


def subject(result: Result) -> str:
    return result.findings[0].kind.subject


def claim(result: Result) -> str:
    return result.findings[0].kind.claim


def outlines_lesions(result: Result) -> bool:
    return result.findings[0].kind.is_lesion


def noun(result: Result) -> str:
    return result.findings[0].kind.capitalize()


def reference(result: Result) -> str:
    """Tells images apart without naming anyone: it comes from the pixels alone."""
    assert result.scan is not None
    return result.scan.digest[:10]
