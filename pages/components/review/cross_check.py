"""Measuring the same finding again with PyRadiomics, where that is installed."""

import streamlit as st

from breastfusion.analysis.review import Review
from breastfusion.errors import BreastFusionError
from breastfusion.features.radiomics import reference
from breastfusion.features.radiomics.files import on_source
from breastfusion.imaging.scan import Scan
from breastfusion.records.result import Finding
from pages.components.markup import notice, small
from pages.components.progress import awaited
from pages.components.review.radiomics import measured, searchable, table_of, unit_of


@st.fragment
def show_cross_check(review: Review, finding: Finding, scan: Scan) -> None:
    if not reference.is_available():
        return
    with st.expander("Cross-check with PyRadiomics"):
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

        try:
            key = ("pyradiomics", finding, scan.spacings, content)
            theirs = awaited(review.detail(key, measure), "Measuring")
        except BreastFusionError as error:
            st.html(notice(str(error), strong=True))
            return
        ours = awaited(measured(review, finding, scan), "Measuring")
        if content is not None:
            st.html(small("Measured with your parameters. The verdict does not use these values."))
            searchable(table_of(theirs, unit_of(finding, scan)), file_name="pyradiomics.csv")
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
