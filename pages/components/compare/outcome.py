"""One model's outcome for one image, as a column."""

from collections.abc import Mapping, Sequence
from html import escape
from statistics import median

from breastfusion.analysis.comparing import Outcome, Preview
from breastfusion.records.result import Status
from breastfusion.reporting.benchmarks.tables import Row
from breastfusion.reporting.wording import HEADLINES
from pages.components.markup import (
    estimate,
    facts,
    figure,
    gallery,
    notice,
    parameters,
    percent,
    small,
    without_paths,
)

_UNSCORED = {
    Status.NO_FINDING: "No finding marked",
    Status.REFUSED: "Not analysed",
    Status.ERROR: "Failed",
}


def outcome_column(model: str, outcome: Outcome) -> str:
    """Three parts, which line up with those of the columns beside it."""
    warnings = "".join(map(notice, outcome.warnings))
    steps = f"<h4>Preprocessing</h4>{_gallery(outcome.steps, 'steps')}" * bool(outcome.steps)
    return (
        f"<article>{_verdict(model, outcome)}"
        f"<div>{_gallery(outcome.pictures)}{warnings}</div><div>{steps}</div></article>"
    )


def overview_rows(outcomes: Mapping[str, Mapping[str, Outcome]]) -> list[Row]:
    """`outcomes` holds each image's, by model."""
    rows: list[Row] = [
        {"Image": image, **{model: _in_brief(outcome) for model, outcome in own.items()}}
        for image, own in outcomes.items()
    ]
    times: Row = {"Image": "Median time of those scored"}
    for model in next(iter(outcomes.values())):
        scored = [own[model] for own in outcomes.values() if own[model].status not in _UNSCORED]
        times[model] = f"{median(each.seconds for each in scored):.2f} s" if scored else "–"
    return [*rows, times]


def _in_brief(outcome: Outcome) -> str:
    if outcome.status in _UNSCORED:
        return _UNSCORED[outcome.status].lower()
    forced = ", forced" * outcome.forced
    if outcome.probability_malignant is None or outcome.suspicion is None:
        name, probability = max(outcome.class_probabilities.items(), key=lambda item: item[1])
        return f"{percent(probability)} {name}{forced}"
    return f"{percent(outcome.probability_malignant)}, {outcome.suspicion}{forced}"


def _verdict(model: str, outcome: Outcome) -> str:
    classes = {name: percent(each) for name, each in outcome.class_probabilities.items()}
    if outcome.status in _UNSCORED:
        headline, body = (
            _UNSCORED[outcome.status],
            f"<p>{escape(without_paths(outcome.reason or ''))}</p>",
        )
    elif outcome.probability_malignant is None or outcome.suspicion is None:
        headline, body = "No malignancy score", facts(classes)
    else:
        headline = HEADLINES[outcome.suspicion]
        body = estimate(percent(outcome.probability_malignant), "of malignancy")
        if len(classes) > 2:
            body += small(" · ".join(f"{name} {share}" for name, share in classes.items()))
    if outcome.status is not Status.ERROR:
        body += small(f"{outcome.seconds:.2f} s")
    forced = "<em>Forced</em>" * outcome.forced
    return (
        f'<section class="bf-verdict {outcome.suspicion or ""}" aria-label="{escape(model)}">'
        f"<header>{escape(model)}{forced}</header><h2>{headline}</h2>{body}</section>"
    )


def _gallery(thumbnails: Sequence[Preview], kind: str = "") -> str:
    figures = (figure(each.jpeg, each.title, parameters(each.parameters)) for each in thumbnails)
    return gallery(figures, kind=kind)
