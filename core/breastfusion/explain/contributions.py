"""The radiomics values that moved a prediction most."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from breastfusion.features.measurements import Measurements
from breastfusion.learning.members import RadiomicsMember
from breastfusion.models.folder import Model
from breastfusion.models.recipe import RADIOMICS_MEMBER


@dataclass(frozen=True)
class Contribution:
    # The engine's name of a value that was measured on the model's crop.
    name: str
    value: float
    # Its SHAP value, in log-odds of malignancy before calibration.
    log_odds: float
    # The training data's percentiles, as `models.folder.PERCENTILES` lists them.
    benign: Sequence[float]
    malignant: Sequence[float]


def contributions(model: Model, radiomics: Mapping[str, float]) -> list[Contribution]:
    """One for each value that the radiomics member uses, the weightiest first. None for a
    model whose method has no such member."""
    member = model.ensemble.members_.get(RADIOMICS_MEMBER)
    if not isinstance(member, RadiomicsMember):
        return []
    table = model.table([Measurements(dict(radiomics))])
    shares = member.shap_values(table)[0]
    names = [model.radiomics_names[column] for column in member.columns_]
    found = [
        Contribution(name, radiomics[name], float(share), **model.distributions[name])
        for name, share in zip(names, shares, strict=True)
    ]
    return sorted(found, key=lambda each: -abs(each.log_odds))
