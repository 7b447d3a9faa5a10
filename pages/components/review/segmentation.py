"""The outline, and the anatomy around it."""

import numpy as np
import streamlit as st

from breastfusion.analysis import illustrations as draw
from breastfusion.analysis.review import Review
from breastfusion.imaging.region import Box, Origin
from breastfusion.imaging.scan import Scan
from breastfusion.modalities.histology.nuclei import summarise_nuclei
from breastfusion.modalities.presentation import presented
from breastfusion.modalities.profile import Anatomy, profile_of
from breastfusion.preprocessing.morphology import reduced
from breastfusion.records.result import Finding, Result
from breastfusion.reporting.summary import Summary
from pages.components.markup import facts, figure, gallery, small, swatch
from pages.components.progress import awaited

_SIDE = 560
_COLOURS = {
    "Non-dense tissue": draw.SKY,
    "Dense tissue": draw.ORANGE,
    "Pectoral muscle": draw.GREEN,
    "Scan area": draw.SKY,
    "Calipers and text": draw.ORANGE,
}
_PLACED_BY = {Origin.AUTOMATIC: "The model", Origin.BOX: "A box", Origin.MASK: "A mask or drawing"}


def show_segmentation(review: Review, summary: Summary) -> None:
    st.subheader("Segmentation", anchor=False)
    result = summary.result
    profile = profile_of(str(result.modality))
    found = review.detail("anatomy", lambda: profile.anatomy(presented(review.scan).scan))
    describe = _tissue if profile.tiled else _lesion
    key = (
        "segmentation",
        result.findings,
        result.segmentation,
        summary.selected,
        summary.scan.spacings,
    )
    drawn = review.detail(key, lambda: describe(found.result(), summary))
    figures, text = awaited(drawn, "Outlining the anatomy")
    st.html(f'<div class="bf-segmentation">{gallery(figures)}<div>{text}</div></div>')


def _as_drawn(summary: Summary) -> tuple[Result, Finding | None, Scan]:
    shown = presented(summary.scan)
    result = shown.result(summary.result)
    return result, Summary(result, summary.selected).finding, shown.scan


def _lesion(anatomy: Anatomy, summary: Summary) -> tuple[list[str], str]:
    result, finding, scan = _as_drawn(summary)
    picture = draw.in_colour(scan.grey, _SIDE)
    layers = {name: mask for name, mask in anatomy.layers.items() if mask.any()}
    keys = "".join(swatch(f"rgb{_COLOURS[name]}", name) for name in layers)
    area = layers.pop("Scan area", None)
    tinted = draw.tinted(picture, ((mask, _COLOURS[name]) for name, mask in layers.items()))
    figures = [figure(tinted if area is None else draw.outlined(tinted, area), "Anatomy", keys)]

    if anatomy.outline and layers:
        picture = draw.outlined(picture, np.any(list(layers.values()), axis=0), draw.ORANGE)
    key = swatch(f"rgb{draw.ORANGE}", anatomy.outline) if anatomy.outline else ""
    key += swatch(f"rgb{draw.CYAN}", "Findings") * bool(finding)
    figures.append(figure(draw.outlined(picture, result.mask, draw.CYAN), "Outlines", key))

    rows = {"Method": result.segmentation or "", "Findings": str(len(result.findings))}
    if finding:
        model_input = finding.model_input
        close = draw.outlined(
            draw.in_colour(model_input.picture, _SIDE), model_input.cover, draw.CYAN
        )
        figures.append(figure(close, "As the model saw it"))
        rows["Placed by"] = _PLACED_BY[finding.region.origin]
    if size := summary.size:
        rows |= {
            "Length": f"{size.shown(size.longest)} {size.unit}",
            "Width": f"{size.shown(size.across)} {size.unit}",
            "Area": size.surface,
        }
    if anatomy.percent_density is None:
        return figures, facts(rows)
    rows["Percent density"] = f"{anatomy.percent_density:.0f}%"
    note = "Percent density is an estimate by area, not a BI-RADS density category."
    return figures, facts(rows) + small(note)


def _tissue(anatomy: Anatomy, summary: Summary) -> tuple[list[str], str]:
    assert anatomy.nuclei is not None
    result, finding, scan = _as_drawn(summary)
    image, tissue = profile_of(str(result.modality)).clean(scan), anatomy.layers["Tissue"]
    # No made-up corner of a round field is shown.
    rgb = image.picture if image.valid is None else scan.pixels
    picture, findings = draw.in_colour(scan.grey, _SIDE), result.findings
    key = swatch(f"rgb{draw.GREEN}", "Stained tissue")
    figures = [figure(draw.tinted(picture, [(tissue, draw.GREEN)]), "Tissue", key)]

    # Nuclei are too small to see in the whole of a tiled image.
    tiled = len(findings) > 1
    part = finding.region.box if finding and tiled else Box.whole(scan.shape)
    if tiled:
        part = part.grown(0, -max(0, part.height - part.width * 2 / 3) / 2)
    where = f"<span>Middle of tile {summary.selected + 1}</span>" * tiled
    for name, stain in draw.stain_pictures(reduced(rgb[part.slices], _SIDE)).items():
        figures.append(figure(draw.in_colour(stain, _SIDE), name, where))
    nuclei = draw.edged(draw.in_colour(rgb[part.slices], _SIDE), anatomy.nuclei[part.slices])
    figures.append(figure(nuclei, "Nuclei", where))
    if tiled:
        scores = [(each.region.box, each.score) for each in findings]
        keys = swatch(f"rgb{draw.BLUE}", "Towards 0%") + swatch(f"rgb{draw.ORANGE}", "Towards 100%")
        figures.append(
            figure(draw.probability_map(scan.grey, scores, _SIDE), "Probability map", keys)
        )

    counted = summarise_nuclei(anatomy.nuclei, tissue, scan.spacing_at())
    rows = {
        "Method": result.segmentation or "",
        "Tissue": f"{tissue.mean():.0%} of the image",
        "Nuclei": f"{counted.count:,}",
        "Density": f"{counted.per_megapixel:,.0f} per million pixels",
    }
    if counted.per_mm2 is not None:
        rows["Density"] = f"{counted.per_mm2:,.0f} per mm²"
    if counted.median_diameter_um is not None:
        rows["Median diameter"] = f"{counted.median_diameter_um:.1f} µm"
    elif counted.median_diameter_px is not None:
        rows["Median diameter"] = f"{counted.median_diameter_px:.1f} px"
    if counted.pleomorphism is not None:
        rows["Pleomorphism"] = f"{counted.pleomorphism:.2f}"
    note = (
        "Measured on the whole image. Pleomorphism is the coefficient of variation of nuclear "
        "area, not a grade."
    )
    return figures, facts(rows) + small(note)
