"""The viewer of whole slides, as a Streamlit component."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import streamlit as st

from breastfusion.analysis.review import Review
from breastfusion.imaging.region import Box
from breastfusion.imaging.scan import Scan
from breastfusion.reporting.wording import percent
from pages.components.slide_tiles import TILE_SIDE, address_of, map_data
from pages.components.viewer.component import HEIGHT, STYLE

_WEB = Path(__file__).parent / "web"
_SCRIPT = "\n".join((_WEB / f"{name}.js").read_text("utf-8") for name in ("pyramid", "slide"))
_STYLE = STYLE + (_WEB / "slide.css").read_text("utf-8")

_mount = st.components.v2.component("breastfusion_slide", css=_STYLE, js=_SCRIPT)


def slide_viewer(
    scan: Scan,
    review: Review | None,
    *,
    id: str,
    label: str,
    opened: Box | None,
    on_open: Callable[[Box], None],
) -> None:
    """Its zoom lasts as long as the `id`. `on_open` gets the tile that she has chosen."""
    assert scan.slide is not None
    result = review.state.result if review and review.state else None
    spacing = scan.spacing_at()
    regions: list[dict[str, Any]] = [
        {"box": each.region.box, "label": f"{number} · {percent(each.score)}"}
        for number, each in enumerate(result.findings if result else (), start=1)
    ]
    busy = review is not None and not review.work.done()

    def chosen() -> None:
        if box := st.session_state["slide"].get("chosen"):
            on_open(Box(*map(int, box)))

    _mount(
        key="slide",
        data={
            "id": id,
            "label": label,
            "height": HEIGHT,
            "address": address_of(scan.slide),
            "size": scan.slide.shape[::-1],
            "tileSide": TILE_SIDE,
            "microns": spacing and 1000 * spacing.column_mm,
            "map": map_data(result.slide) if result and result.slide else None,
            # The browser asks there for the map as it fills in.
            "progress": f"{address_of(review)}/map" if review and busy and not result else None,
            "regions": regions,
            "opened": opened,
        },
        on_chosen_change=chosen,
    )
