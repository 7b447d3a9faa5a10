"""What is ready for use with no network, and one click for the rest."""

from collections.abc import Callable, Sequence
from html import escape

import streamlit as st

from breastfusion.analysis.readiness import DOWNLOAD, REAL_CASES, Part, all_parts, model_parts
from breastfusion.analysis.warming import WARM_UP
from pages.components.access import is_demo
from pages.components.markup import notice, small


def show_readiness(*, has_real_cases: bool) -> None:
    """A data folder may hold the real cases already, and a demo's visitors cannot fetch them."""
    not_wanted = REAL_CASES.missing_megabytes and (has_real_cases or is_demo())
    _polled(_panel, model_parts() if not_wanted else all_parts())


def offer_real_cases() -> None:
    _polled(_download, [REAL_CASES])


def _polled(show: Callable[[Sequence[Part]], None], parts: Sequence[Part]) -> None:
    missing, was_running = _missing(parts), DOWNLOAD.running
    # The models' first loading downloads them too.
    polling = was_running or bool(missing and not WARM_UP.finished)

    @st.fragment(run_every=1 if polling else None)
    def part_of_the_page() -> None:
        if _missing(parts) != missing or DOWNLOAD.running != was_running:
            st.rerun()
        show(parts)

    part_of_the_page()


def _missing(parts: Sequence[Part]) -> list[Part]:
    return [part for part in parts if part.missing_megabytes]


def _panel(parts: Sequence[Part]) -> None:
    missing = _missing(parts)
    if WARM_UP.problem and parts[0] not in missing:
        st.html(notice(WARM_UP.problem, strong=True))
        if st.button("Load the models again"):
            WARM_UP.retry()
            st.rerun()
        return
    if not missing:
        named = ", ".join(part.title.lower() for part in parts)
        st.html(small(f"✓ Ready to use with no network: {named}."))
        return
    with st.container(key="readiness", border=True, gap="xsmall"):
        lead = "Images cannot be analysed until the main models are downloaded"
        st.markdown(f"**{lead if parts[0] in missing else 'Ready to analyse images'}**")
        # The warm-up pauses between the main models' files, to load each.
        rows = (_row(part, under_way=part is parts[0] and not WARM_UP.finished) for part in parts)
        st.html(f'<table class="bf-ready">{"".join(rows)}</table>')
        if not is_demo():
            _download(parts, progress=False)


def _row(part: Part, *, under_way: bool) -> str:
    share, missing = part.share_done, part.missing_megabytes
    state = f"Not downloaded yet ({missing:,} MB)" if missing else "✓ Ready"
    if share is not None:
        state = f"Downloading: {share:.0%}"
    elif missing and under_way:
        state = "Downloading"
    cells = f"<th>{escape(part.title)}</th><td>{escape(part.purpose)}</td><td>{state}</td>"
    return f'<tr class="{"higher" if missing else "lower"}">{cells}</tr>'


def _download(parts: Sequence[Part], *, progress: bool = True) -> None:
    missing = _missing(parts)
    what = "the real cases" if missing == [REAL_CASES] else "what is missing"
    st.button(
        f"Download {what} ({sum(part.missing_megabytes for part in missing):,} MB)",
        icon=":material/download:",
        key="download-" + "-".join(part.title for part in parts),
        disabled=DOWNLOAD.running,
        on_click=DOWNLOAD.start,
        args=(missing,),
    )
    if DOWNLOAD.running:
        share = REAL_CASES.share_done if progress else None
        done = "" if share is None else f": {share:.0%}"
        st.html(small(f"Downloading{done}. You can go on working meanwhile."))
        return
    # With no network, several say the same.
    for problem in dict.fromkeys(DOWNLOAD.problems.get(part.title) for part in missing):
        if problem:
            st.html(notice(problem, strong=True))
