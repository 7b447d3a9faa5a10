"""The verdict on a finding, and what it is worth."""

import re
from collections.abc import Sequence
from html import escape

from breastfusion.analysis.review import State
from breastfusion.errors import ModelError
from breastfusion.imaging.scan import Scan
from breastfusion.learning.thresholds import Suspicion, Thresholds
from breastfusion.records.result import Finding, Result, Status
from breastfusion.records.size import size_of
from breastfusion.reporting import wording
from breastfusion.reporting.evidence import at_own_prevalence, calibration_mix, meaning_of
from pages.components.markup import estimate, facts, notice, percent, small


def verdict(state: State, scan: Scan, *, cautions: Sequence[str] = ()) -> str:
    """`scan` gives the scale. `cautions` stand with the result's own warnings."""
    result, finding = state.result, state.finding
    warnings = "".join(map(notice, (*cautions, *result.warnings)))
    if result.status is Status.REFUSED:
        body = f"<p>{escape(result.reason or '')}</p>{warnings}"
        return _card(result, "refused", wording.headline(result), body)
    assert result.model is not None and result.modality is not None
    if finding is None:
        invitation = "If you see a finding, choose <b>Box</b> in the viewer and draw around it."
        body = f"<p>{escape(result.reason or '')}</p><p>{invitation}</p>{warnings}"
        return _card(result, "none", wording.headline(result), body + _meaning(result, None))

    if state.selected:
        highest = percent(result.findings[0].score)
        warnings = notice(f"Number 1 scores highest in this image, at {highest}.") + warnings
    if finding.suspicion is None:
        likeliest = max(finding.class_probabilities, key=finding.class_probabilities.__getitem__)
        body = (
            estimate(finding.score, f"that this {wording.subject(result)} is abnormal") + warnings
        )
        return _card(result, "none", f"Most like: {escape(likeliest)}", body)
    if members_disagree(finding, result.model.thresholds):
        warnings += notice("The model's members disagree about this finding. See below.")
    return _card(
        result,
        finding.suspicion,
        wording.HEADLINES[finding.suspicion],
        estimate(finding.score, f"that this {wording.subject(result)} {wording.claim(result)}")
        + _scale(finding.score, result.model.thresholds)
        + _classes(finding)
        + _case_mix(finding, result)
        + warnings
        + _size(finding, result, scan)
        + _meaning(result, finding),
    )


def members_disagree(finding: Finding, thresholds: Thresholds) -> bool:
    answers = {thresholds.suspicion(probability) for probability in finding.members.values()}
    return answers >= {Suspicion.LOWER, Suspicion.HIGHER}


def _card(result: Result, kind: str, headline: str, body: str) -> str:
    forced = "<em>Forced</em>" if result.forced else ""
    about = str(result.modality or "Unknown image")
    if result.modality and result.findings:
        about += f" · this {wording.subject(result)}"
    scored_by = result.model if result.status is not Status.REFUSED else None
    model = small(f"Model: {scored_by.name}") if scored_by else ""
    return (
        f'<section class="bf-verdict {kind}" aria-label="Verdict">'
        f"<header>{about}{forced}</header>{model}"
        f"<h2>{headline}</h2>{body}</section>"
    )


def zones(thresholds: Thresholds) -> str:
    """The style that divides a `bf-track` into the three answers."""
    return f"--lower:{thresholds.lower:.1%};--higher:{thresholds.higher:.1%}"


def _scale(probability: float, thresholds: Thresholds) -> str:
    legend = "".join(f"<span>{each}</span>" for each in wording.legend(thresholds))
    return (
        f'<div class="bf-scale" style="{zones(thresholds)}"><div class="bf-track">'
        f'<i style="left:{probability:.1%}"></i></div><div>{legend}</div></div>'
    )


def _classes(finding: Finding) -> str:
    """Where there are more than the two that the headline tells."""
    ranked = sorted(finding.class_probabilities.items(), key=lambda each: -each[1])
    return facts({name.capitalize(): percent(p) for name, p in ranked}) if len(ranked) > 2 else ""


def _case_mix(finding: Finding, result: Result) -> str:
    mix = result.model and calibration_mix(result.model)
    if not mix:
        return ""
    if own := at_own_prevalence(result, finding):
        adjusted = f"<p>At your {own[0]}: <b>{escape(own[1])}</b></p>"
        return adjusted + small(f"{mix} The answer does not depend on the prevalence.")
    return small(f"{mix} Where cancer is rarer, it runs too high.")


def _size(finding: Finding, result: Result, scan: Scan) -> str:
    spacing = scan.spacing_at(finding.region.box)
    scale = "None in the file" if not scan.spacings else "None holds here"
    if spacing:
        scale = wording.scale(spacing)
    if not wording.outlines_lesions(result):
        return facts({"Scale": scale})
    return facts({"Size": size_of(finding.region, spacing).extent, "Scale": scale})


def _meaning(result: Result, finding: Finding | None) -> str:
    try:
        meaning = meaning_of(result, finding)
    except ModelError as error:
        return notice(str(error))
    if meaning is None:
        return ""
    outcome = re.sub(r"\d+ of \d+", r"<b>\g<0></b>", escape(meaning.outcome))
    rows = "".join(
        f"<tr><th>{threshold:.0%}</th><td>{point.sensitivity:.0%}</td>"
        f"<td>{point.specificity:.0%}</td></tr>"
        for threshold, point in meaning.points
    )
    table = rows and (
        "<table><tr><th>Threshold</th><th>Cancers flagged<br>(sensitivity)</th>"
        f"<th>Benign not flagged<br>(specificity)</th></tr>{rows}</table>"
    )
    return f'<div class="bf-meaning"><p>{outcome}</p>{table}{small(f"{meaning.basis}.")}</div>'
