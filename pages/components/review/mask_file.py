"""All of a result's outlines, as one picture to download."""

import streamlit as st

from breastfusion.imaging.region import painted
from breastfusion.imaging.writing import png_bytes
from breastfusion.records.result import Result


def offer_mask(label: str, result: Result, shape: tuple[int, int], stem: str) -> None:
    st.download_button(
        label,
        lambda: png_bytes(painted((finding.region for finding in result.findings), shape)),
        f"{stem}{'-forced' * result.forced}.png",
        "image/png",
        on_click="ignore",
        icon=":material/download:",
        type="tertiary",
    )
