"""What a model's own records say: that it learned from an image, or learned nothing."""

import csv
import json
from copy import copy
from dataclasses import replace
from functools import lru_cache

from breastfusion.cards import FINGERPRINTS, PREDICTIONS, damaged
from breastfusion.datasets.case import LEFT_OUT
from breastfusion.imaging.fingerprint import fingerprint, matches
from breastfusion.imaging.scan import Scan
from breastfusion.learning.thresholds import Thresholds
from breastfusion.learning.training_set import ENSEMBLE
from breastfusion.models.folder import Model
from breastfusion.records.cautions import TrainingOverlap
from breastfusion.records.result import Status


def training_overlap(
    model: Model, scan: Scan, public_patient: str | None, *, outlined: bool
) -> TrainingOverlap | None:
    """A recompressed, resized or mirrored copy counts too."""
    cases, fingerprints = _learned(model)
    if not cases or not (found := matches(fingerprint(scan), fingerprints)):
        known = public_patient and public_patient in _held_out(model)[1]
        return TrainingOverlap(same_image=False) if known else None
    stored = _held_out(model)[0].get(cases[found[0]], {})
    wanted = "supplied" if outlined else "automatic"
    outline = wanted if wanted in stored else next(iter(stored), None)
    if outline is None:
        return TrainingOverlap(same_image=True)
    score, answer = stored[outline]
    if answer == "no finding":
        return TrainingOverlap(True, Status.NO_FINDING, None, outline)
    return TrainingOverlap(True, answer or None, score, outline)


@lru_cache(maxsize=16)
def learned_nothing(model: Model) -> bool:
    # Imported here because it loads scikit-learn, which a refusal of a file must not wait for.
    from breastfusion.evaluation.chance import beats_chance

    return not beats_chance(model.folder)


@lru_cache(maxsize=16)
def without_verdicts(model: Model) -> Model:
    """It gives the same scores, and none of them is of lower or higher suspicion."""
    ensemble = copy(model.ensemble)
    ensemble.thresholds_ = Thresholds(0.0, 1.0)
    return replace(model, ensemble=ensemble)


@lru_cache(maxsize=16)
def _learned(model: Model) -> tuple[list[str], list[str]]:
    path = model.folder / FINGERPRINTS
    try:
        known = json.loads(path.read_bytes()) if path.exists() else {}
    except ValueError as error:
        raise damaged(model.folder, FINGERPRINTS) from error
    return list(known), list(known.values())


@lru_cache(maxsize=16)
def _held_out(model: Model) -> tuple[dict[str, dict[str, tuple[float, str]]], set[str]]:
    """The score and the answer by case and outline; and the patients that it learned from."""
    scores: dict[str, dict[str, tuple[float, str]]] = {}
    patients = set()
    try:
        with (model.folder / PREDICTIONS).open(encoding="utf-8", newline="") as file:
            for row in csv.DictReader(file):
                if row["split"] == "cross-validation":
                    patients.add(f"{row['source']}/{row['patient']}")
                if row["outline"] != "false mark" and row["split"] != LEFT_OUT:
                    own = scores.setdefault(f"{row['source']}/{row['case']}", {})
                    own[row["outline"]] = float(row[ENSEMBLE]), row["answer"]
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise damaged(model.folder, PREDICTIONS) from error
    return scores, patients
