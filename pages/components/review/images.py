"""The open case in the viewer."""

from breastfusion.analysis.review import Review
from breastfusion.imaging.scan import Scan
from breastfusion.modalities.profile import profile_of
from pages.components.review.case import OpenCase
from pages.components.viewer.component import new_edits, viewer
from pages.components.viewer.pane import Pane

_VIEWER = "viewer"


def take_edits(case: OpenCase, review: Review | None) -> None:
    for pane, edit in new_edits(_VIEWER):
        if review and pane == case.id:
            review.edit(edit)


def show_images(case: OpenCase, review: Review | None, scan: Scan, *, busy: bool) -> None:
    """Without a review, the image alone."""
    state = review.state if review else None
    findings = state.result.findings if state else ()
    present = Pane(
        id=case.id,
        scan=review.scan if review else case.scan(),
        label=case.label,
        spacings=scan.spacings,
        findings=findings,
        selected=state.selected if state and findings else None,
        tiled=bool(state and len(findings) > 1 and profile_of(str(state.result.modality)).tiled),
        editable=bool(state and state.result.takes_outlines),
        can_undo=bool(review and review.can_undo),
        can_reset=bool(review and review.edited),
        busy=busy,
    )
    viewer([present, case.earlier] if case.earlier else [present], key=_VIEWER)
