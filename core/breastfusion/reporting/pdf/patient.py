"""A patient's report as a PDF/A file."""

from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice
from pathlib import PurePath
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from pydicom import Dataset

from breastfusion.analysis import illustrations as draw
from breastfusion.analysis.lesions import Lesion, ViewFinding
from breastfusion.analysis.specimens import Specimen
from breastfusion.analysis.view_position import SIDES
from breastfusion.analysis.views import View
from breastfusion.imaging.dicom.header import shown_date
from breastfusion.imaging.region import Box, painted
from breastfusion.modalities.profile import profile_of
from breastfusion.records.pathology import RULE
from breastfusion.reporting import patient as words
from breastfusion.reporting.burned_in import without_text
from breastfusion.reporting.patient import PatientSummary
from breastfusion.reporting.pdf.fonts import paragraphs
from breastfusion.reporting.pdf.typesetting import call_rows, fact_rows, figure, typeset, who
from breastfusion.reporting.summary import Summary, breast_meaning, descriptor_rows
from breastfusion.reporting.versions import Version
from breastfusion.reporting.wording import HEADLINES, percent

_SIDE = 520
_MOST_PICTURES = 4
_SMOOTHED = (
    "The pictures are smoothed to hide any text in them, and have lost fine detail. A report that "
    "names the patient shows them in full."
)


def patient_pdf(
    summary: PatientSummary, *, identify: bool = False, version: Version | None = None
) -> bytes:
    """Only with `identify` does it name the patient, her files and their dates."""
    patient, hanging = summary.patient, summary.hanging
    results = [result for result in patient.images if result.segmentation is not None]
    models = {result.model.digest: Summary(result) for result in results if result.model}
    scores = {f"{SIDES[side]} breast": hanging.breast_score(side) for side in SIDES}
    content = {
        "forced": words.FORCED if summary.forced else None,
        "reference": summary.reference,
        "about": summary.about,
        "identity": _identity(summary) if identify else [],
        "flags": summary.flags,
        "overview": [_overview(summary, lesion) for lesion in summary.reported],
        "scope": [summary.scope, words.FOOTNOTE],
        "breasts": fact_rows(
            {f"{SIDES[s]} breast": words.assessed(a) for s, a in patient.notes.breasts.items()}
        ),
        "text": paragraphs(summary.text),
        "authorship": summary.authorship,
        "lesions": [_lesion(summary, lesion) for lesion in summary.reported],
        "descriptors": descriptor_rows(hanging.descriptors),
        "specimens": list(map(_specimen, patient.specimens)),
        "smoothed": None if identify else _SMOOTHED,
        "rule": RULE,
        "calls": [fact_rows({"On": on}) + call_rows(call) for on, call in summary.all_calls],
        "images": [_image(summary, view, identify=identify) for view in hanging.views],
        "both": [
            f"{side}, both views: {percent(s.probability_malignant)}, {HEADLINES[s.suspicion]}. "
            + breast_meaning(s.model, s.suspicion)
            for side, s in scores.items()
            if s
        ],
        "warnings": [
            *summary.cautions,
            *_left_out(summary, identify=identify),
            *summary.warnings,
        ],
        "models": [
            {"name": own.result.model and own.result.model.name, "digest": digest}
            | {"limits": [*filter(None, [own.calibration]), *own.limits]}
            for digest, own in models.items()
        ],
    }
    return typeset("patient.typ", content, _pictures(summary, as_they_are=identify), version)


def _identity(summary: PatientSummary) -> list[Any]:
    """Every name that her files give, since she may have declared several to be one."""
    stated = [who(header) for header in summary.headers.values()] or [who(Dataset())]
    stated.append({"Patient": summary.patient.notes.name})
    values = {name: dict.fromkeys(own.get(name) for own in stated) for name in stated[0]}
    return fact_rows({name: "; ".join(filter(None, own)) for name, own in values.items()})


def _overview(summary: PatientSummary, lesion: Lesion) -> list[Any]:
    specimens = summary.patient.specimens_from(lesion)
    results = [
        ", ".join(filter(None, (each.notes.pathology.get("category"), each.concordance)))
        for each in specimens
    ]
    return [
        lesion.letter,
        SIDES.get(lesion.side or "", "–"),
        words.description(lesion).capitalize(),
        words.finding_answer(lesion.findings[0]),
        lesion.notes.assessment.category if lesion.notes.assessment else "Not assessed",
        "; ".join(filter(None, results)) or "–",
    ]


def _lesion(summary: PatientSummary, lesion: Lesion) -> dict[str, Any]:
    meanings = {
        profile_of(str(each.view.modality)).title: meaning.outcome
        for each in lesion.present[::-1]
        if each.scored and (meaning := Summary(each.result, each.index, alone=True).meaning)
    }
    return {
        "title": words.title(lesion),
        "facts": fact_rows(
            {
                "Finding": words.description(lesion).capitalize(),
                "Assessment": words.assessed(lesion.notes.assessment),
                "Biopsy": "\n".join(
                    f"{each.name}: {words.pathology(each) or 'no result'}. {words.agreement(each)}"
                    for each in summary.patient.specimens_from(lesion)
                ),
            }
        ),
        "findings": [
            [summary.source(lesion, each), size.extent if size else "", words.finding_answer(each)]
            for each in lesion.findings
            for size in [Summary(each.result, each.index).size]
        ],
        "meaning": " ".join(f"{name}: {meaning}" for name, meaning in meanings.items()),
        "descriptors": [
            row
            for modality, own in lesion.descriptors.items()
            for row in descriptor_rows(own, f"{profile_of(modality).title}: ")
        ],
    }


def _specimen(specimen: Specimen) -> dict[str, Any]:
    facts = {
        "From": specimen.lesion.name if specimen.lesion else "Not linked to a lesion",
        "Pathology": words.pathology(specimen) or "Not recorded",
        "Imaging": words.agreement(specimen),
        "Model": words.specimen_answer(specimen),
    }
    return {"title": specimen.name, "facts": fact_rows(facts)}


def _image(summary: PatientSummary, view: View, *, identify: bool) -> list[Any]:
    named = ", ".join(filter(None, (shown_date(view.date), PurePath(view.name).name)))
    return [
        summary.hanging.title(view),
        paragraphs(named if identify else ""),
        summary.answer(view),
    ]


def _left_out(summary: PatientSummary, *, identify: bool) -> list[str]:
    if identify:
        return [f"{PurePath(name).name} was not read. {why}" for name, why in summary.left_out]
    reasons = Counter(reason for _, reason in summary.left_out)
    return [f"Files not read: {count}. {reason}" for reason, count in reasons.items()]


def _pictures(summary: PatientSummary, *, as_they_are: bool) -> dict[str, Any]:
    """Each lesion in its images, hung as on the page, and each specimen's fields."""

    @lru_cache(maxsize=8)
    def smoothed(view: View) -> NDArray[np.uint8]:
        """In 8 bits, since a whole mammogram is kept for each view."""
        assert view.result is not None
        plain = without_text(view.shown.result(view.result))
        return np.asarray(cv2.convertScaleAbs(plain, alpha=255), np.uint8)

    def part(view: View, area: Box) -> draw.Picture:
        if as_they_are:
            return draw.in_colour(view.shown.scan.pixels[area.slices], _SIDE)
        return draw.in_colour(np.divide(smoothed(view)[area.slices], 255, dtype=np.float32), _SIDE)

    def shown(each: ViewFinding, area: Box) -> draw.Picture:
        view, to = each.in_frame, each.view.shown.transform
        inside = painted([to.region(each.finding.region)], view.shown.scan.shape)[area.slices]
        return draw.outlined(part(view, area), inside, draw.CYAN)

    def key_images(lesion: Lesion) -> Iterator[dict[str, Any]]:
        """A mass is a speck in a whole mammogram, so a close-up follows."""
        for each in lesion.findings:
            view, reach = each.view, max(each.box.width, each.box.height)
            to = view.shown.transform
            if not (view.paired and each.prior and not lesion.only_prior):
                yield figure(words.seen_on(summary.hanging, each), shown(each, to.target))
            if view.paired:
                box = to.region(each.finding.region).box
                close = box.grown(reach, reach).clipped(view.shown.scan.shape)
                yield figure(f"{title(view)}, close up", shown(each, close))

    def of_field(view: View) -> Iterator[dict[str, Any]]:
        whole = part(view, view.shown.transform.target)
        yield figure(title(view), whole)
        if view.result and view.result.slide:
            grey = whole.mean(axis=-1, dtype=np.float32) / 255
            yield figure(
                "Map: blue low, orange high", draw.slide_map(view.result.slide, grey, _SIDE)
            )

    title = summary.hanging.title
    return {
        "lesions": [
            list(islice(key_images(each), 2 * _MOST_PICTURES)) for each in summary.reported
        ],
        "specimens": [
            [
                picture
                for view in each.scored
                if view in sorted(each.scored, key=lambda v: -v.findings[0].score)[:_MOST_PICTURES]
                for picture in of_field(view)
            ]
            for each in summary.patient.specimens
        ],
    }
