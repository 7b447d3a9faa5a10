"""The finding's radiomics on the source's pixels and, apart from them, the model's own inputs."""

from collections.abc import Mapping, Sequence
from html import escape

import pandas as pd
import streamlit as st

from breastfusion.analysis.review import Review
from breastfusion.explain.contributions import Contribution
from breastfusion.features.radiomics import reference
from breastfusion.features.radiomics.files import on_source, radiomics_of
from breastfusion.features.radiomics.glossary import describe
from breastfusion.imaging.scan import Scan
from breastfusion.records.result import CROP_PREFIX, Finding
from breastfusion.reporting.summary import Summary, push
from pages.components.markup import errors_shown, notice, small, swatch
from pages.components.progress import awaited

_SHOWN = 6
# In log-odds. No smaller push fills its bar, so that one which hardly counts looks it.
_SLIGHT = 0.25
_NO_SHAP = "This method does not report each feature's contribution."
_REPLACED = "Feature contributions cannot be shown without the model that gave this result."
_MUTED = (
    "In testing, this model's radiomics member did no better than chance, so its score is held "
    "almost constant. Do not use these features as evidence."
)


def show_radiomics(review: Review, summary: Summary, finding: Finding) -> None:
    st.subheader("Radiomics", anchor=False)
    work = review.detail(("shap", finding), summary.main_features)
    features, muted = awaited(work, "Ranking the features")
    if features:
        _show_weightiest(features[:_SHOWN], muted=muted)
    else:
        st.html(small(_NO_SHAP if summary.card else _REPLACED))
    scan = summary.scan
    key = ("radiomics", finding.region, scan.spacings)
    values = awaited(review.detail(key, lambda: radiomics_of(scan, finding.region)), "Measuring")
    unit = "mm" if summary.scale else "px"
    with st.expander(f"All {len(values):,} values, measured on the image"):
        lengths = "millimetres" if unit == "mm" else "pixels, as the pixel size here is unknown"
        st.html(
            small(f"Measured inside the outline, on the original pixels. Lengths are in {lengths}.")
        )
        table = review.detail(("table", finding, scan.spacings), lambda: _table(values, unit))
        _searchable(awaited(table, "Listing the values"), file_name="radiomics.csv")
    if inputs := finding.crop_values:
        with st.expander(f"The model's {len(inputs):,} inputs, from its resized crop"):
            table = review.detail(("inputs", finding), lambda: _table(inputs, "px"))
            _searchable(awaited(table, "Listing the values"), file_name="model-inputs.csv")
    if reference.is_available():
        _cross_check(review, finding, scan, values, unit)


def _show_weightiest(weightiest: Sequence[Contribution], *, muted: bool) -> None:
    if muted:
        st.html(notice(_MUTED))
    largest = max([_SLIGHT, *(abs(each.log_odds) for each in weightiest)])
    keys = (
        swatch("var(--bf-lower)", "Benign")
        + swatch("var(--bf-higher)", "Malignant")
        + swatch("#fff", "This finding")
    )
    st.html(
        '<table class="bf-contributions"><tr><th>Most influential radiomic features</th><th>Effect '
        "(SHAP, log-odds)</th><th>Against the training cases "
        f"{keys}</th></tr>{''.join(_row(each, largest) for each in weightiest)}</table>"
        + small(
            "Bars show the interquartile range, and lines the 5th to 95th percentile. The values "
            "come from the model's resized crop, and are not measurements of the finding."
        )
    )


def _table(values: Mapping[str, float], unit: str) -> pd.DataFrame:
    meanings = [describe(name.removeprefix(CROP_PREFIX), unit=unit) for name in values]
    texts = pd.DataFrame({"name": list(values), "meaning": meanings}, dtype="str")
    return texts.assign(value=list(values.values()))


@st.fragment
def _searchable(table: pd.DataFrame, *, file_name: str) -> None:
    with st.container(horizontal=True, vertical_alignment="bottom"):
        query = st.text_input("Search", placeholder="glcm contrast", key=f"search-{file_name}")
        csv = lambda: table.to_csv(index=False)  # noqa: E731
        st.download_button("Download all as CSV", csv, file_name, "text/csv", on_click="ignore")
    text = (table["name"] + " " + table["meaning"]).str.lower()
    words = query.lower().split()
    matching = table.loc[[all(word in line for word in words) for line in text]]
    st.dataframe(
        matching,
        hide_index=True,
        column_config={
            "name": "Name",
            "meaning": "In plain words",
            "value": st.column_config.NumberColumn("Value", format="%.5g"),
        },
    )
    st.caption(f"{len(matching):,} of {len(table):,} values")


def _row(each: Contribution, largest: float) -> str:
    low, high = min(*each.benign, *each.malignant), max(*each.benign, *each.malignant)
    margin = 0.15 * (high - low) or 1.0

    def place(value: float) -> float:
        """A value far outside the training range stays at the edge."""
        return min(max((value - low + margin) / (high - low + 2 * margin), 0), 1)

    def spread(percentiles: Sequence[float], kind: str) -> str:
        p5, p25, p50, p75, p95 = map(place, percentiles)
        return (
            f'<div class="{kind}"><s style="left:{p5:.1%};width:{p95 - p5:.1%}"></s>'
            f'<u style="left:{p25:.1%};width:{p75 - p25:.1%}"></u>'
            f'<b style="left:{p50:.1%}"></b></div>'
        )

    kind = "higher" if each.log_odds > 0 else "lower"
    return (
        f"<tr><td>{escape(describe(each.name, unit='px'))}"
        f"<small>{escape(CROP_PREFIX + each.name)} = {each.value:.4g}</small></td>"
        f'<td class="{kind}"><div class="bf-push" style="width:{abs(each.log_odds) / largest:.0%}">'
        f"</div><small>{push(each)}</small></td>"
        f'<td><div class="bf-spread">{spread(each.benign, "lower")}'
        f"{spread(each.malignant, 'higher')}"
        f'<i style="left:{place(each.value):.1%}"></i></div></td></tr>'
    )


@st.fragment
def _cross_check(
    review: Review, finding: Finding, scan: Scan, ours: dict[str, float], unit: str
) -> None:
    with st.expander("Cross-check with PyRadiomics"), errors_shown():
        file = st.file_uploader("Your parameter file, YAML or JSON (optional)", max_upload_size=1)
        if not st.toggle("Measure with PyRadiomics", key=f"cross-check-{id(review)}"):
            return
        content = file.getvalue() if file else None

        def measure() -> dict[str, float]:
            case = on_source(scan, finding.region)
            if content is None:
                return reference.extract(case.image, case.mask, spacing=case.spacing)
            return reference.extract_with_parameters(
                case.image, case.mask, reference.read_parameters(content), spacing=case.spacing
            )

        key = ("pyradiomics", finding, scan.spacings, content)
        theirs = awaited(review.detail(key, measure), "Measuring")
        if content is not None:
            st.html(small("Measured with your parameters. The verdict does not use these values."))
            _searchable(_table(theirs, unit), file_name="pyradiomics.csv")
            shared = ours.keys() & theirs.keys()
            ours, theirs = ({name: each[name] for name in shared} for each in (ours, theirs))
        check = reference.CrossCheck.between(ours, theirs)
        if check.compared:
            summary = (
                f"{check.agreeing:,} of {check.compared:,} values agree with ours to a "
                f"relative {reference.RELATIVE_TOLERANCE:g}. The largest difference is "
                f"{check.worst_difference:.1g}, in {check.worst_name}."
            )
            st.html(notice(summary, strong=content is None and check.agreeing < check.compared))
