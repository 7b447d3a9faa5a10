"""The members' probabilities beside the ensemble's."""

from html import escape

import streamlit as st

from breastfusion.learning.thresholds import Thresholds
from breastfusion.records.result import Finding
from pages.components.markup import notice, percent, small
from pages.components.review.verdict import members_disagree, zones

_SEES = {
    "radiomics": "Shape, brightness and texture",
    "deep": "The picture, through a network",
    "fusion": "Both kinds of feature",
}
_TITLES = {
    "xgboost": "XGBoost",
    "adaboost": "AdaBoost",
    "catboost": "CatBoost",
    "svm": "SVM",
    "knn": "KNN",
    "naive-bayes": "Naive Bayes",
    "subspace-knn": "Subspace KNN",
}


def show_members(finding: Finding, thresholds: Thresholds) -> None:
    st.subheader("Ensemble members", anchor=False)
    if len(finding.members) == 1:
        st.html(small("This method is one network, with no other member to check it against."))
        return
    low, high = min(finding.members.values()), max(finding.members.values())
    rows = [
        _row(_TITLES.get(name, name.capitalize()), _SEES.get(name, ""), probability, thresholds)
        for name, probability in finding.members.items()
    ]
    spread = f'<u style="left:{low:.1%};width:{high - low:.1%}"></u>'
    rows.append(_row("Ensemble", "Their votes, combined", finding.score, thresholds, spread))
    st.html(
        f'<div class="bf-members" style="{zones(thresholds)}">{"".join(rows)}</div>'
        + _agreement(finding, thresholds)
    )


def _agreement(finding: Finding, thresholds: Thresholds) -> str:
    low, high = min(finding.members.values()), max(finding.members.values())
    between = f"from {percent(low)} to {percent(high)}"
    if finding.suspicion is None:
        return small(f"The members' probabilities of an abnormality range {between}.")
    if members_disagree(finding, thresholds):
        return notice(f"The members disagree, {between}. Trust this verdict less.", strong=True)
    if thresholds.suspicion(low) is not thresholds.suspicion(high):
        return notice(f"The members differ, {between}, and lie on both sides of a threshold.")
    return small(f"The members range {between}, all within one band.")


def _row(name: str, sees: str, probability: float, thresholds: Thresholds, spread: str = "") -> str:
    return (
        f'<div class="{thresholds.suspicion(probability)}"><span><b>{escape(name)}</b>{sees}</span>'
        f'<div class="bf-track">{spread}<i style="left:{probability:.1%}"></i></div>'
        f"<strong>{escape(percent(probability))}</strong></div>"
    )
