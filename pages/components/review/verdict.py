"""The verdict on a finding, and what it is worth."""

import re
from collections.abc import Sequence
from html import escape

import streamlit as st

from breastfusion.imaging.writing import png_bytes
from breastfusion.learning.thresholds import Thresholds
from breastfusion.models.catalogue import title_of
from breastfusion.records.result import Result, Status
from breastfusion.reporting.summary import Meaning, Summary
from breastfusion.reporting.wording import OVERESTIMATED
from pages.components.markup import estimate, facts, notice, small

_INVITATION = "<p>If you see a finding, choose <b>Box</b> in the viewer and draw around it.</p>"


def verdict(summary: Summary, *, notes: Sequence[str] = ()) -> str:
    """`notes` are about the page, and stand with the result's cautions."""
    result, finding = summary.result, summary.finding
    refused = result.status is Status.REFUSED
    about = str(result.modality or "Unknown image")
    cautions = "".join(map(notice, (*notes, *summary.cautions)))
    if finding is None:
        invitation = "" if refused or summary.mark else _INVITATION
        body = f"<p>{escape(summary.reason)}</p>{invitation}{cautions}"
        if summary.mark:
            about, body = f"{about} · {summary.mark.kind}", body + _size(summary)
    else:
        about += f" · {summary.subject}"
        body = estimate(summary.probability, f"that {summary.subject} {summary.claim}")
        if summary.suspicion:
            body += threshold_scale(summary) + _classes(summary)
            body += _case_mix(summary) + cautions + _size(summary)
        else:
            body += cautions
    about += f" · {summary.scope}" * bool(summary.scope)
    style = summary.suspicion or ("refused" if refused else "none")
    model = small(f"Model: {title_of(result.model.name)}") if result.model and not refused else ""
    return (
        f'<section class="bf-verdict {style}" aria-label="Verdict">'
        f"<header>{about}{'<em>Forced</em>' * result.forced}</header>{model}"
        f"<h2>{escape(summary.headline)}</h2>{body}{_meaning(summary.meaning)}</section>"
    )


def zones(thresholds: Thresholds) -> str:
    """The style that divides a `bf-track` into the three answers."""
    return f"--lower:{thresholds.lower:.1%};--higher:{thresholds.higher:.1%}"


def threshold_scale(summary: Summary) -> str:
    """The probability, between its model's thresholds."""
    legend = "".join(f"<span>{each}</span>" for each in summary.legend)
    return (
        f'<div class="bf-scale" style="{zones(summary.bands)}"><div class="bf-track">'
        f'<i style="left:{summary.answer.score:.1%}"></i></div><div>{legend}</div></div>'
    )


def offer_mask(label: str, result: Result, stem: str) -> None:
    st.download_button(
        label,
        lambda: png_bytes(result.mask),
        f"{stem}{'-forced' * result.forced}.png",
        "image/png",
        on_click="ignore",
        icon=":material/download:",
        type="tertiary",
    )


def _classes(summary: Summary) -> str:
    """Where there are more than the two that the headline tells."""
    classes = {name.capitalize(): share for name, share in summary.ranked_classes.items()}
    return facts(classes) if len(classes) > 2 else ""


def _case_mix(summary: Summary) -> str:
    mix = summary.calibration
    if own := summary.at_own_prevalence:
        adjusted = f"<p>At your {own[0]}: <b>{escape(own[1])}</b></p>"
        return adjusted + small(f"{mix} The level of suspicion stays the same.")
    return small(f"{mix} {OVERESTIMATED}") if mix else ""


def _size(summary: Summary) -> str:
    rows = {"Size": size.extent} if (size := summary.size) else summary.slide_facts
    no_scale = "None at this finding" if summary.scan.spacings else "None in the file"
    return facts(rows | {"Scale": summary.scale or no_scale})


def _meaning(meaning: Meaning | None) -> str:
    if meaning is None:
        return ""
    if meaning.basis is None:
        return notice(meaning.outcome)
    outcome = re.sub(r"\d+ of \d+", r"<b>\g<0></b>", escape(meaning.outcome))
    rows = "".join("<tr><th>{}</th><td>{}</td><td>{}</td></tr>".format(*p) for p in meaning.points)
    table = rows and (
        "<table><tr><th>Threshold</th><th>Cancers flagged<br>(sensitivity)</th>"
        f"<th>Benign not flagged<br>(specificity)</th></tr>{rows}</table>"
    )
    notes = small(f"{meaning.basis[0].upper()}{meaning.basis[1:]}.") + (
        small(meaning.elsewhere) if meaning.elsewhere else ""
    )
    return f'<div class="bf-meaning"><p>{outcome}</p>{table}{notes}</div>'
