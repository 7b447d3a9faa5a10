"""The dashboard's navigation, and the server around it."""

import streamlit as st
from starlette.middleware import Middleware

from breastfusion.analysis.warming import WARM_UP
from pages.components.access import is_demo, visitor
from pages.components.cohort import resume_cohorts
from pages.components.frame import header
from pages.components.server import AccessControl, BrowserCookie, DemoUploadLimit, lifespan
from pages.components.slide_tiles import SlideTiles


def navigate() -> None:
    pages = [
        st.Page("pages/case_review.py", title="Case review", default=True),
        st.Page("pages/tour.py", title="Tour"),
        st.Page("pages/patient.py", title="Patient"),
        st.Page("pages/compare.py", title="Compare models"),
        st.Page("pages/worklist.py", title="Worklist"),
        st.Page("pages/cohort.py", title="Cohort"),
        st.Page("pages/benchmarks.py", title="Benchmarks"),
        st.Page("pages/models.py", title="Models"),
    ]
    offered = [page for page in pages if not (is_demo() and page.title in ("Worklist", "Cohort"))]
    refused = visitor().refusal is not None
    page = st.navigation(offered, position="hidden" if refused else "top")
    if refused:
        # It says why, and stops.
        header("Sign in")
    try:
        page.run()
    finally:
        # After the page, so that loading the models does not hold up the first screen.
        WARM_UP.start()
        resume_cohorts()


# `breastfusion` and `streamlit run` import this file and serve `app`. AppTest runs it as a script.
if __name__ == "__main__":
    navigate()
else:
    app = st.App(
        navigate,
        middleware=[
            Middleware(AccessControl),
            Middleware(SlideTiles),
            Middleware(DemoUploadLimit),
            Middleware(BrowserCookie),
        ],
        lifespan=lifespan,
    )
