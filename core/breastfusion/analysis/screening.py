"""An exam's view, breast and patient scores, by the published screening ensemble."""

from collections.abc import Iterable
from concurrent.futures import Future

from breastfusion.analysis.analyzer import Analyzer, Request, attempt
from breastfusion.analysis.exam import ExamView
from breastfusion.published.screening_ensemble.views import pooled_views
from breastfusion.records.result import Result

MODEL = "screening-ensemble"


def score_view(view: ExamView) -> Future[Result]:
    analyzer = Analyzer(view.scan, Request(model=MODEL, force=view.review.request.force))
    return view.review.detail(MODEL, lambda: attempt(analyzer.analyze))


def pooled(results: Iterable[Result]) -> float | None:
    """Of a breast's views, or of all the patient's. None if none was scored."""
    members = [result.members for result in results if result.findings]
    return pooled_views(members) if members else None
