"""The opening view: a clinician's questions, and then the figures behind each answer."""

from collections.abc import Mapping
from html import escape
from itertools import cycle

import streamlit as st

from breastfusion.evaluation.classifier import Classifier
from breastfusion.learning.thresholds import Suspicion
from breastfusion.reporting.benchmarks.charts import physicians_chart
from breastfusion.reporting.benchmarks.physicians import comparisons, physicians_table
from breastfusion.reporting.benchmarks.questions import QUESTIONS, Replies, Reply, replies
from breastfusion.reporting.benchmarks.tables import capitalised
from breastfusion.reporting.benchmarks.unseen import sources, unseen_groups, unseen_table
from breastfusion.words import listed
from pages.components.figures import show_chart, show_note, show_table, show_title
from pages.components.installed import remembered
from pages.components.markup import swatch

# In the order of a reply's dots.
_ANSWERS = {
    Suspicion.LOWER: "Missed or cleared: lower suspicion, or no finding",
    Suspicion.UNCERTAIN: "Intermediate suspicion",
    Suspicion.HIGHER: "Higher suspicion",
}


def show_questions(classifiers: Mapping[str, Classifier]) -> None:
    own = {name: model for name, model in classifiers.items() if not model.card.paper}
    answered = {name: each for name, model in own.items() if (each := remembered(replies, model))}
    if answered:
        st.html(_overview(answered))
    if untested := [name for name in own if name not in answered]:
        show_note(f"Not tested on another hospital's images: {listed(untested)}.")
    if not own:
        show_note("No default model is installed.")
    for name in answered:
        _show_figures(name, own[name])


def _overview(answered: Mapping[str, Replies]) -> str:
    head = "".join(f"<h3>{question}</h3>" for question in QUESTIONS)
    rows = "".join(_row(name, each) for name, each in answered.items())
    key = "".join(swatch(f"var(--bf-{answer})", words) for answer, words in _ANSWERS.items())
    return (
        '<div class="questions"><h2>At a hospital or laboratory that the model had not seen</h2>'
        f"<header><div></div>{head}</header>{rows}<footer>{key}</footer></div>"
    )


def _row(name: str, each: Replies) -> str:
    physicians = "".join(f"<p>{escape(sentence)}</p>" for sentence in each.physicians)
    cautions = f"<aside>{escape(' '.join(each.cautions))}</aside>" * bool(each.cautions)
    return (
        f"<section><div><h3>{escape(capitalised(name))}</h3>"
        f"<small>{escape(listed(each.sources))}</small></div>"
        f"{_reply(each.missed)}{_reply(each.cleared)}<div>{physicians}</div>{cautions}</section>"
    )


def _reply(reply: Reply) -> str:
    counts = zip(_ANSWERS, reply.dots, strict=True) if reply.dots else ()
    dots = "".join(f'<i class="{answer}"></i>' * count for answer, count in counts)
    return (
        f'<div class="reply"><div class="dots" aria-hidden="true">{dots}</div>'
        f"<div><b>{escape(reply.sentence)}</b><small>{escape(reply.detail)}</small></div></div>"
    )


def _show_figures(name: str, model: Classifier) -> None:
    show_title(f"{capitalised(name)}, hospital by hospital")
    tested = listed(sources(unseen_groups(model)))
    show_table(remembered(unseen_table, model), about=f"{name} · {tested}")
    if not (compared := remembered(comparisons, model)):
        return
    show_title(f"{capitalised(name)}, beside the physicians")
    show_note("On the same images. In a chart, lower and further to the right is better.")
    # A single chart leaves room for the table beside it.
    places = st.columns([1, 2] if len(compared) == 1 else 3, gap="medium")
    for place, comparison in zip(cycle(places), compared, strict=False):
        with place:
            about = f"{name} · {comparison.cohort.name}"
            show_chart(remembered(physicians_chart, comparison), about=about)
    with places[1] if len(compared) == 1 else st.container():
        read = listed(list(dict.fromkeys(each.cohort.source for each in compared)))
        show_table(remembered(physicians_table, model), about=f"{name} · {read}")
