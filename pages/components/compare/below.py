"""Besides the side-by-side: the downloads, each model's steps, and the table of all images."""

from collections.abc import Sequence
from html import escape
from statistics import median

import streamlit as st

from breastfusion.analysis.comparing import Compared
from breastfusion.models.catalogue import title_of
from breastfusion.records.result import Status
from breastfusion.reporting.benchmarks.tables import Row
from breastfusion.reporting.comparison import Reading, comparison_table, in_brief
from breastfusion.reporting.pdf.comparison import comparison_png, picture_name
from breastfusion.reporting.summary import Summary
from breastfusion.worklist.sheets import to_csv
from pages.components.compare.opened import OpenComparison
from pages.components.figures import show_rows
from pages.components.markup import (
    errors_shown,
    figure,
    gallery,
    parameters,
    small,
    without_paths,
)


def offer_downloads(
    opened: OpenComparison, readings: Sequence[Reading], images: Sequence[Compared]
) -> None:
    """`readings` are those on show, if any are. `images` is empty until all are analysed."""
    # Not kept, so that a choice made for these images never carries over to the next.
    identify = st.checkbox(
        "Name the files",
        key=f"identify-{opened.id}-{opened.changes}",
        help="Adds file names, and shows the image unsmoothed, with all its text.",
    )

    def table() -> bytes:
        rows = comparison_table(map(opened.comparison.with_rescored, images), identify=identify)
        return to_csv([without_paths(c) if isinstance(c, str) else c for c in row] for row in rows)

    forced = any(own.result.forced for each in images for own in each.outcomes.values())
    st.download_button(
        "Table of all images",
        table,
        f"breastfusion-comparison{'-forced' * forced}.csv",
        "text/csv",
        on_click="ignore",
        icon=":material/table:",
        disabled=not images,
    )
    if readings:
        st.download_button(
            "Picture of this comparison",
            lambda: comparison_png(readings, identify=identify),
            picture_name(readings),
            "image/png",
            on_click="ignore",
            icon=":material/image:",
        )
    if not images:
        st.html(small("The table is ready once every image is analysed."))


def show_steps(opened: OpenComparison, readings: Sequence[Reading]) -> None:
    steps = st.expander("Preprocessing and times", key="compared-steps", on_change="rerun")
    if not steps.open:
        return
    with steps:
        for reading in readings:
            if reading.result.status is not Status.ERROR:
                _show_steps_of(opened, reading)
        st.html(small("Times are for the whole image, and leave out loading the model."))


def show_overview(opened: OpenComparison, images: Sequence[Compared]) -> None:
    if len(images) > 1:
        st.subheader("All images", anchor=False)
        with st.container(height=420 if len(images) > 12 else "content", border=False):
            # Each kind of image has its own models.
            for kind in dict.fromkeys(each.modality for each in images):
                show_rows(_rows({n: c for n, c in enumerate(images, 1) if c.modality is kind}))
    outcomes = (o for c in images for o in (c.unrecognised, *c.outcomes.values()) if o)
    if any(each.result.status is Status.ERROR for each in outcomes):
        st.button("Try the failed ones again", on_click=opened.comparison.forget_failures)


@errors_shown()
def _show_steps_of(opened: OpenComparison, reading: Reading) -> None:
    title = f"<b>{escape(reading.title)}</b> · {reading.of_image.result.seconds:.2f} s"
    run, outline = reading.compared.runs[reading.model], reading.outline
    steps = opened.comparison.steps(run, outline) if outline else []
    if reading.place is None and len(reading.result.findings) > 1:
        title += " · highest-scoring finding"
    figures = gallery(figure(each.jpeg, each.title, parameters(each.parameters)) for each in steps)
    st.html(f'<div class="bf-compared-steps"><p>{title}</p>{figures}</div>')


def _rows(images: dict[int, Compared]) -> list[Row]:
    """Of one kind, by their number."""
    first = next(iter(images.values()))
    kind = str(first.modality or "Not recognised").capitalize()
    rows: list[Row] = []
    for number, compared in images.items():
        row: Row = {"No.": number, kind: compared.name}
        if unrecognised := compared.unrecognised:
            row["Why"] = without_paths(unrecognised.result.reason or "")
        rows.append(
            row
            | {title_of(m): in_brief(Summary(o.restored())) for m, o in compared.outcomes.items()}
        )
    times: Row = {"No.": "", kind: "Median time of those scored"}
    for model in first.outcomes:
        results = (each.outcomes[model].result for each in images.values())
        seconds = [each.seconds for each in results if each.findings]
        times[title_of(model)] = f"{median(seconds):.2f} s" if seconds else "–"
    return [*rows, times] if first.outcomes else rows
