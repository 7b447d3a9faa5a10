"""Model folders with seeded, synthetic predictions, in the columns that training writes."""

import numpy as np
import pandas as pd
from scipy.special import expit

from breastfusion.cards import PREDICTIONS, Card, Source, write_card

MEMBERS = ("radiomics", "deep", "fusion", "ensemble")
CV = "cross-validation"


def write_model(folder, rows, *, kind="classifier", modality="ultrasound", **words):
    folder.mkdir(parents=True, exist_ok=True)
    card = {
        "name": folder.name,
        "recipe": "default",
        "summary": "A model with synthetic predictions.",
        "intended_input": "One image.",
        "split": "5-fold cross-validation by patient.",
        "known_failures": ["It misses faint lesions."],
        "sources": [Source("Phantoms", 120, 60, "Drawn for this test", "CC0")],
        "backbones": ["facebook/dinov2-small"],
        "seed": 0,
    }
    write_card(folder, Card(kind=kind, modality=modality, **card | words))
    if rows:
        pd.DataFrame(rows).to_csv(folder / PREDICTIONS, index=False, float_format="%.5f")
    return folder


def identity(case, label, *, source="Phantoms", split=CV, patient=None):
    patient = case if patient is None else patient
    fold = 0 if split == CV else ""
    names = {"source": source, "case": case, "patient": patient}
    return names | {"split": split, "fold": fold, "label": label}


def scored(case, label, score, *, outline="automatic", annotated=False, answer=None, **where):
    """A classifier's row. A score of 0 is an image with no finding."""
    steps = ["no finding", "lower", "uncertain", "higher"]
    answer = answer or steps[int(score > 0) + int(score >= 0.2) + int(score >= 0.6)]
    row = identity(case, label, **where) | {"outline": outline, "annotated": annotated}
    return row | dict.fromkeys(MEMBERS, score) | {"answer": answer}


def outlined(case, dice, *, findings=1, method="U-Net", given="nothing", annotated=False, **where):
    """A segmenter's row. With no Dice, the image is normal."""
    row = identity(case, "normal" if dice is None else "benign", **where)
    found = {"method": method, "given": given, "findings": findings, "dice": dice}
    return row | {"annotated": annotated} | found


def marked(case, masses, marks, *, method="Detector", **where):
    """A detector's rows, from (confidence, hit) pairs. Marks are shown from 0.5."""
    row = identity(case, "malignant" if masses else "normal", **where)
    row |= {"method": method, "masses": masses}
    return [
        row | {"confidence": confidence, "hit": hit, "shown": confidence >= 0.5}
        for confidence, hit in marks
    ] or [row | {"confidence": None, "hit": None, "shown": False}]


def classifier_rows(source, split, outlines, *, patients=40, images=2, normal=0, seed=0):
    rng, rows = np.random.default_rng(seed), []
    for outline in outlines:
        for index in range(patients * images):
            patient = index // images
            malignant = patient % 3 == 0
            logit = rng.normal(1.0 if malignant else -1.6, 1.5)
            missed = outline == "automatic" and normal and rng.random() < 0.06
            where = {"source": source, "split": split, "patient": f"p{patient}"}
            label = "malignant" if malignant else "benign"
            score = 0.0 if missed else expit(logit)
            row = scored(f"c{index}", label, score, outline=outline, **where)
            if not missed:
                row |= {name: expit(logit + rng.normal()) for name in MEMBERS[:-1]}
            rows.append(row | {"annotated": source.startswith("B") and normal > 0 < index % 4})
    for index in range(normal):
        score, where = rng.random() * (index % 2), {"source": source, "split": split}
        rows.append(scored(f"n{index}", "normal", score, **where))
        rows += [scored(f"n{index}", "normal", score, outline="false mark", **where)] * (index % 2)
    return rows


def _outline_rows(source, methods, rng):
    rows = []
    for method, skill in methods.items():
        for index in range(40):
            where = {"source": source, "method": method, "annotated": index % 3 == 0}
            rows.append(outlined(f"c{index}", rng.beta(skill, 2), **where))
            rows.append(outlined(f"c{index}", rng.beta(2 * skill, 2), given="box", **where))
        for index in range(10):
            findings = int(rng.random() > skill / 8)
            rows.append(outlined(f"n{index}", None, findings=findings, **where))
    return rows


def _mark_rows(source, split, rng, normal=0):
    rows = []
    for method, skill in {"Detector": 0.8, "Classical": 0.4}.items():
        for index in range(40 + normal):
            masses = int(index < 40)
            marks = [(rng.beta(2, 3), 0), (rng.beta(2, 4), 0)]
            marks += [(rng.beta(4, 2), 1)] * (masses and rng.random() < skill)
            rows += marked(f"c{index}", masses, marks, method=method, source=source, split=split)
    return rows


def write_all_models(root):
    """One of each folder that the product ships."""
    rng, both = np.random.default_rng(0), ["supplied", "automatic"]
    rows = classifier_rows("BUSI", CV, both, normal=12, seed=1)
    write_model(root / "ultrasound", rows + classifier_rows("BrEaST", CV, both, normal=4, seed=2))

    rows = classifier_rows("CBIS-DDSM", CV, ["crop", *both], seed=3)
    rows += classifier_rows("CBIS-DDSM", "test", ["crop", *both], patients=30, seed=4)
    rows += classifier_rows("mini-MIAS", "outside", both, patients=20, normal=20, seed=5)
    write_model(root / "mammogram", rows, modality="mammogram")

    rows = classifier_rows("BreakHis", CV, ["automatic"], patients=15, images=6, seed=6)
    write_model(root / "histology", rows, modality="histology")

    methods = {"U-Net": 7, "Classical": 2}
    rows = _outline_rows("BUSI", methods, rng)
    rows += _outline_rows("BrEaST", methods | {"U-Net trained on BUSI": 5}, rng)
    write_model(root / "ultrasound-segmenter", rows, kind="segmenter")

    rows = _mark_rows("CBIS-DDSM", CV, rng) + _mark_rows("CBIS-DDSM", "test", rng)
    rows += _mark_rows("mini-MIAS", "outside", rng, normal=30)
    write_model(root / "mammogram-segmenter", rows, kind="segmenter", modality="mammogram")

    where = {"source": "MoNuSeg", "split": "outside", "method": "Classical"}
    rows = [outlined(f"c{index}", rng.beta(30, 10), **where) | {"label": ""} for index in range(8)]
    rows = [{name: row[name] for name in row if name != "annotated"} for row in rows]
    write_model(root / "histology-segmenter", rows, kind="segmenter", modality="histology")

    write_model(root / "recogniser", [], kind="recogniser", modality=None)
    return root
