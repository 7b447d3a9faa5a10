"""Several models' readings of one lesion, side by side, as a picture."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from breastfusion.analysis.illustrations import HEAT_RAMP, with_heat
from breastfusion.imaging.region import Box
from breastfusion.modalities.presentation import Presentation, presented
from breastfusion.records.result import Result
from breastfusion.reporting.burned_in import without_text
from breastfusion.reporting.comparison import NOTE, WHOLE_IMAGE, Reading, in_brief, shared_cautions
from breastfusion.reporting.pdf.report import outlined_area
from breastfusion.reporting.pdf.typesetting import fact_rows, figure, typeset
from breastfusion.reporting.summary import FORCED, with_shares

_SIDE = 560


def picture_name(readings: Sequence[Reading]) -> str:
    """Not the image's own name, which often holds the patient's."""
    compared, place = readings[0].compared, readings[0].place
    lesion = f"-{place.kind}-{place.number}" if place else ""
    forced = "-forced" * any(each.result.forced for each in readings)
    return f"breastfusion-{compared.reference}{lesion}{forced}.comparison.png"


def comparison_png(readings: Sequence[Reading], *, identify: bool = False) -> bytes:
    """The readings have their scan, and some model has analysed it. Only with `identify` does the
    picture name the file, and show the image with any text that is burned into it."""
    compared, place, scan = readings[0].compared, readings[0].place, readings[0].scan
    assert scan is not None
    as_it_is = identify or compared.image.synthetic
    shown = presented(scan)
    pixels = shown.scan.pixels if as_it_is else _without_text(readings, shown)
    frame = place.frame if place else Box.whole(scan.shape)
    area = shown.transform.box(frame).clipped(shown.scan.shape)
    smoothed = " The image is smoothed to hide any text, so fine detail is lost." * (not as_it_is)
    content = {
        "title": f"{str(compared.modality).capitalize()}: "
        + (place.name if place else WHOLE_IMAGE).lower(),
        "reference": compared.reference,
        "identity": fact_rows({"File": compared.name}) if identify else [],
        "forced": FORCED if any(each.result.forced for each in readings) else None,
        "models": list(map(_column, readings)),
        "warnings": shared_cautions(readings),
        "note": NOTE + smoothed,
    }
    pictures = {
        "figures": [_figures(shown.result(each.drawn), pixels, area) for each in readings],
        "ramp": HEAT_RAMP[::51].tolist(),
    }
    return typeset("comparison.typ", content, pictures, png=True)


def _without_text(readings: Sequence[Reading], shown: Presentation) -> NDArray[np.float32]:
    """Once for all models. The box of a whole breast would keep the labels in its corners."""
    analysed = next(each.result for each in readings if each.result.segmentation)
    lesions = [f for each in readings for f in each.drawn.findings if f.kind.is_lesion]
    return without_text(shown.result(replace(analysed, findings=tuple(lesions))))


def _figures(drawn: Result, pixels: NDArray[np.float32], area: Box) -> list[dict[str, Any]]:
    return [
        figure("Outline", outlined_area(drawn, pixels, area, _SIDE)),
        figure("Heat map", with_heat(drawn, pixels, area, _SIDE)),
    ]


def _column(reading: Reading) -> dict[str, Any]:
    summary, failed = reading.summary, reading.result.model is None
    lines = [f"For {reading.scope.lower()}" if summary else "" if failed else reading.reason]
    if reading.place and reading.rescored:
        lines.append(f"Outline from {reading.place.outlined_by}")
    if summary and len(summary.classes) > 2:
        lines.append(with_shares(summary.classes))
    if reading.place and not failed:
        lines.append(f"Whole image: {in_brief(reading.of_image)}")
    scale = None
    if summary and summary.suspicion:
        scale = {"at": summary.answer.score, "legend": summary.legend} | asdict(summary.bands)
    return {
        "name": reading.title,
        "forced": reading.result.forced,
        "kind": summary and summary.suspicion,
        "headline": reading.headline,
        "probability": summary and [summary.probability, reading.claim],
        "scale": scale,
        "lines": list(filter(None, lines)),
    }
