"""An exam's view, breast and patient scores, by the published screening ensemble."""

from collections.abc import Mapping
from concurrent.futures import Future
from dataclasses import dataclass

from breastfusion.analysis.analyzer import Analyzer, Request, attempt
from breastfusion.analysis.exam_view import ExamView
from breastfusion.analysis.view_position import SIDES
from breastfusion.published.screening_ensemble.views import pooled_views
from breastfusion.records.result import Result

MODEL = "screening-ensemble"


@dataclass(frozen=True)
class ExamScores:
    # By side. A breast with no scored view has none.
    breasts: dict[str, float]
    patient: float | None
    forced: bool


def score_view(view: ExamView) -> Future[Result]:
    analyzer = Analyzer(view.scan, Request(model=MODEL, force=view.review.request.force))
    return view.review.detail(MODEL, lambda: attempt(analyzer.analyze))


def exam_scores(results: Mapping[ExamView, Result]) -> ExamScores:
    """A view that is not placed counts for the patient, but for neither breast."""
    scored = {view: result for view, result in results.items() if result.findings}
    breasts = {
        side: pooled_views(own)
        for side in SIDES
        if (own := [r.members for v, r in scored.items() if v.place and v.place.side == side])
    }
    patient = pooled_views([result.members for result in scored.values()]) if scored else None
    return ExamScores(breasts, patient, any(result.forced for result in scored.values()))
