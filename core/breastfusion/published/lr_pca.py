"""LR-PCA: deep features of a small patch, reduced to their significant principal components."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Literal, Self, get_args

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.special import logit
from scipy.stats import chi2
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import BaggingClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier

from breastfusion.cards import Paper, Reported
from breastfusion.features.deep import PlainFeatures
from breastfusion.features.model_input import ModelInput
from breastfusion.imaging.region import Box, Region
from breastfusion.imaging.scan import Modality
from breastfusion.learning.base import Member
from breastfusion.learning.ensemble import Ensemble
from breastfusion.learning.estimators import load_estimator, save_estimator, support_vectors
from breastfusion.learning.members import LogisticHead
from breastfusion.learning.studies import Trial
from breastfusion.learning.training_set import Classes, Codes, Floats, Table, TrainingSet
from breastfusion.modalities.mammography.breast import find_breast
from breastfusion.modalities.mammography.scale import pixel_mm
from breastfusion.models.limitations import CASE_MIX, MASSES_ONLY, UNLIKE, Caveat, Data, When
from breastfusion.models.recipe import HEAD, PaperProtocol, PaperVariant, Recipe, ScoringUnit
from breastfusion.models.settings import setting
from breastfusion.networks.backbones import input_side
from breastfusion.preprocessing.cleaning import Cleaned
from breastfusion.preprocessing.geometry import crop, resize, square_around
from breastfusion.preprocessing.intensity import equalise, stretch
from breastfusion.preprocessing.step import Step

MODALITIES = (Modality.MAMMOGRAM,)


@dataclass(frozen=True)
class Settings:
    backbone: str = setting("vgg16", "Backbone")
    pseudo_colour: bool = setting(True, "Pseudo-colour")
    per_class: bool = setting(True, "Principal components for each class")
    pca: bool = setting(True, "Features reduced by LR-PCA")
    malignancy: bool = setting(False, "Benign against malignant masses")


FULL = Settings(backbone="alexnet")

_PATCH = 32
_PATCH_MM = 6.4
# Of the breast's greatest depth. A normal patch keeps this far from the skin and the muscle.
_INSIDE = 0.3
# Of a mass's longer side, as in CBIS-DDSM's crops.
_CONTEXT = 1.4

Basis = Literal["per class", "across classes", "no PCA"]

COMPONENTS = 50
LEVEL = 0.05
_FEWEST = 3
FAMILIES = ("tree", "discriminant", "svm", "knn", "naive-bayes", "subspace-knn")
_SHOWN_FEATURES = 40

_PAPER = Paper(
    citation="Samee et al. 2022, A Hybrid Deep Transfer Learning of CNN-Based LR-PCA for Breast "
    "Lesion Diagnosis via Medical Breast Mammograms, doi:10.3390/s22134938",
    reported=[
        Reported("mini-MIAS, VGG16", "accuracy", 0.977),
        Reported("mini-MIAS, AlexNet", "accuracy", 0.988),
    ],
    protocol="Every patch is turned and flipped first, and the copies are then cross-validated "
    "at random. The components still never use a test patch's label.",
    explanation="The paper augments before it splits and cuts several patches from a lesion, so we "
    "infer that a test patch has near copies in training. If it also projects each patch on its "
    "own class's components, that gives the label away, and we do not repeat it.",
)
_MAIN = {"pseudo_colour": True, "per_class": True, "pca": True, "malignancy": False}
_GREY, _ACROSS, _NO_PCA = {"pseudo_colour": False}, {"per_class": False}, {"pca": False}
_VARIANTS = tuple(
    PaperVariant(name, f"accuracy {reported}", _MAIN | changes)
    for name, reported, changes in (
        ("alexnet", "98.80%", {"backbone": "alexnet"}),
        ("vgg16", "97.70%", {"backbone": "vgg16"}),
        ("googlenet", "97.30%", {"backbone": "googlenet"}),
        ("across classes", "98.20%", _ACROSS),
        ("no PCA", "97.60%", _NO_PCA),
        ("grey", "97.00%", _GREY),
        ("grey, across classes", "97.30%", _GREY | _ACROSS),
        ("grey, no PCA", "97.80%", _GREY | _NO_PCA),
        ("benign against malignant", "98.10% on INbreast", {"malignancy": True}),
    )
)
_NO_GRADIENT = (
    "These classifiers have no gradient, so the heat map is that of a logistic head on the same "
    "backbone, which has no vote."
)


def patch(image: Cleaned, region: Region, *, side: int, coloured: bool) -> ModelInput:
    """The square at a finding's centre, or all of an image that is already a crop."""
    frame = region.box
    if frame != Box.whole(image.picture.shape):
        row_mm, column_mm, _ = pixel_mm(image)
        x, y = map(round, frame.centre)
        half = (max(_PATCH_MM / 2 / mm, 2) for mm in (column_mm, row_mm))
        frame = Box(x, y, x, y).grown(*half).clipped(image.picture.shape)
    steps = [crop(image.picture, frame)]
    steps.append(replace(resize(steps[-1].picture, _PATCH), name="Resample the patch"))
    return _for_network(frame, steps, side, coloured=coloured)


def whole_mass(image: Cleaned, region: Region, *, side: int, coloured: bool) -> ModelInput:
    """As the paper cuts INbreast's, with a margin, or all of an image that is already a crop."""
    frame = square_around(region.box, _CONTEXT).clipped(image.picture.shape)
    return _for_network(frame, [crop(image.picture, frame)], side, coloured=coloured)


def _for_network(frame: Box, steps: list[Step], side: int, *, coloured: bool) -> ModelInput:
    if coloured:
        steps.append(pseudo_colour(steps[-1].picture))
    steps.append(resize(steps[-1].picture, side))
    return ModelInput(frame, tuple(steps), np.ones((side, side), np.float32))


def normal_patch(image: Cleaned, rng: np.random.Generator) -> Box:
    breast = np.pad(find_breast(image.picture).mask, 1).astype(np.uint8)
    depth = cv2.distanceTransform(breast, cv2.DIST_L2, 3)[1:-1, 1:-1]
    y, x = rng.choice(np.argwhere(depth >= _INSIDE * depth.max())).tolist()
    return Box(x, y, x, y)


def pseudo_colour(grey: NDArray[np.float32]) -> Step:
    channels = grey, equalise(grey, (2, 2)).picture, stretch(grey, percentiles=(1, 99)).picture
    parameters = {"red": "as it is", "green": "CLAHE", "blue": "1% saturated at each end"}
    return Step("Pseudo-colour", np.dstack(channels), parameters)


def turned(original: ModelInput, rng: np.random.Generator) -> list[ModelInput]:
    picture = original.picture
    copies = np.rot90(picture), picture[::-1], picture[:, ::-1]
    return [replace(original, steps=(Step("Turn", each.copy(), {}),)) for each in copies]


@dataclass(eq=False)
class SignificantComponents(TransformerMixin, BaseEstimator):
    """The principal components that a logistic regression finds significant."""

    basis: Basis
    random_state: int = 0

    def fit(self, X: Floats, y: Codes) -> Self:
        """Per class, every case is projected on the axes of both classes. Choosing the axes by a
        case's own class would hand its label to the classifier."""
        if self.basis == "no PCA":
            self.arrays_ = {}
            return self
        groups = [X[y == code] for code in (0, 1)] if self.basis == "per class" else [X]
        axes = np.vstack([self._axes(group, COMPONENTS // len(groups)) for group in groups])
        scores = X @ axes.T
        deviation = scores.std(axis=0) + 1e-9
        offset = scores.mean(axis=0) / deviation
        p_values = score_p_values(scores, y)
        kept = np.argsort(p_values)[: max((p_values < LEVEL).sum(), _FEWEST)]
        scaled = (axes / deviation[:, None]).astype(np.float32)
        # The p-values are of every candidate.
        self.arrays_ = {"axes": scaled[kept], "offset": offset[kept], "p_values": p_values}
        return self

    def _axes(self, X: Floats, count: int) -> Floats:
        return PCA(min(count, len(X) - 1), random_state=self.random_state).fit(X).components_

    def transform(self, X: Floats) -> Floats:
        return X @ self.arrays_["axes"].T - self.arrays_["offset"] if self.arrays_ else X


def score_p_values(values: Floats, target: Codes) -> Floats:
    """Rao's test of each column's logistic regression. In one regression on all of them, two
    classes' alike axes hide each other, and Wald's test fails where the classes separate."""
    centred, outcome = values - values.mean(axis=0), target - target.mean()
    information = outcome.var() * (centred**2).sum(axis=0) + 1e-12
    return chi2.sf((outcome @ centred) ** 2 / information, 1)


def fitted_family(family: str, values: Floats, target: Codes, seed: int) -> Any:
    nearest = KNeighborsClassifier(1, algorithm="brute")
    return {
        "tree": DecisionTreeClassifier(max_leaf_nodes=20, min_samples_leaf=5, random_state=seed),
        "discriminant": LinearDiscriminantAnalysis(),
        "svm": support_vectors(target),
        "knn": KNeighborsClassifier(min(10, len(target)), algorithm="brute"),
        "naive-bayes": GaussianNB(),
        "subspace-knn": BaggingClassifier(
            nearest, 30, max_features=0.5, bootstrap=False, random_state=seed
        ),
    }[family].fit(values, target)


@dataclass(eq=False)
class OnComponents(Member):
    """As in the paper, every row weighs alike."""

    block: str
    basis: Basis
    family: str

    def fit(self, X: Table, y: Codes, sample_weight: Floats | None = None) -> Self:
        self.components_ = SignificantComponents(self.basis, self.random_state)
        values = self.components_.fit_transform(X[self.block], y)
        self.classifier_ = fitted_family(self.family, values, y, self.random_state)
        return self

    def decision_function(self, X: Table) -> Floats:
        probabilities = self.classifier_.predict_proba(self.components_.transform(X[self.block]))
        # A leaf or ten neighbours can be unanimous, which is no proof.
        return logit(probabilities[:, 1].clip(0.01, 0.99))

    def save(self, stem: Path) -> None:
        save_estimator([self.components_.arrays_, self.classifier_], stem)

    def load(self, stem: Path) -> Self:
        self.components_ = SignificantComponents(self.basis)
        self.components_.arrays_, self.classifier_ = load_estimator(stem)
        return self


@dataclass(frozen=True)
class ComponentStudy:
    """Each family on each kind of basis. Its notes are the first fold's correlations."""

    block: str
    shown: Basis

    def trial(self, data: TrainingSet, held_out: Table) -> Trial:
        X, y = data.table[self.block], data.positive.astype(np.int64)
        fitted = {
            each: SignificantComponents(each, data.seed).fit(X, y) for each in get_args(Basis)
        }
        probabilities = {}
        for basis, components in fitted.items():
            seen, unseen = components.transform(X), components.transform(held_out[self.block])
            for family in FAMILIES:
                classifier = fitted_family(family, seen, y, data.seed)
                probabilities[f"{basis}, {family}"] = classifier.predict_proba(unseen)[:, 1]
        varied = np.argsort(-X.var(axis=0))[:_SHOWN_FEATURES]
        notes = {
            "feature_correlation": _correlation(X[:, varied]),
            "correlation": _correlation(fitted[self.shown].transform(X)),
            "p_values": fitted[self.shown].arrays_["p_values"].tolist(),
        }
        return Trial(probabilities, notes)

    def summary(self, notes: Sequence[Any]) -> Any:
        return notes[0]


def _correlation(values: Floats) -> list[list[float]]:
    return np.atleast_2d(np.corrcoef(values, rowvar=False)).round(3).tolist()


def recipe(modality: Modality, settings: Settings) -> Recipe:
    features = PlainFeatures(settings.backbone, input_side(settings.backbone))
    basis: Basis = "per class" if settings.per_class else "across classes"
    members = {
        family: OnComponents(features.vector, basis if settings.pca else "no PCA", family)
        for family in FAMILIES
    }
    read = "the significant principal components of " * settings.pca
    summary = f"A published method: six families of classifier on {read}"
    by_patch = Recipe(
        modality=modality,
        scoring_unit=ScoringUnit.PATCHES,
        model_input=partial(patch, side=features.side, coloured=settings.pseudo_colour),
        normal_patch=normal_patch,
        augment=turned,
        extractors=(features,),
        radiomics=False,
        merged_labels={"benign": "abnormal", "malignant": "abnormal"},
        ensemble=Ensemble(
            members,
            {HEAD: LogisticHead((settings.backbone,), 0.01)},
            classes=Classes(("normal", "abnormal"), ("abnormal",), malignancy=False),
        ),
        studies={"components": ComponentStudy(features.vector, basis)},
        protocol=PaperProtocol(test_share=0.2, cross_validated=True, augments_first=True),
        summary=f"{summary}a 6.4 mm patch's deep features. It tells normal tissue from abnormal, "
        "and gives no probability of malignancy.",
        intended_input="A mammogram with a box or mask, whose centre is assessed, or a patch of "
        "about 6.4 mm.",
        known_failures=(
            "It classifies benign lesions and cancers alike as abnormal.",
            When(
                Data.MIAS,
                "It relies on the patch's brightness, and the shipped model was trained on one set "
                "of scanned films. Dense normal tissue can score high.",
                "It relies on the patch's brightness. Dense normal tissue can score high.",
            ),
            When(
                Data.MIAS_AS_JPEG,
                "JPEG artefacts show in so small a patch. The shipped model was trained on JPEG "
                "copies, and is untested on the original files.",
            ),
            _NO_GRADIENT,
        ),
        caveat=Caveat(
            "This model tells normal tissue from abnormal. It says nothing of malignancy."
        ),
        paper=_PAPER,
        explained_on=Data.MIAS,
        variants=_VARIANTS,
    )
    if not settings.malignancy:
        return by_patch
    return replace(
        by_patch,
        scoring_unit=ScoringUnit.LESIONS,
        model_input=partial(whole_mass, side=features.side, coloured=settings.pseudo_colour),
        merged_labels={},
        ensemble=replace(by_patch.ensemble, classes=Classes()),
        summary=f"{summary}a mass's deep features.",
        intended_input="A mass in a mammogram: a whole view, a view with a box or mask, or a crop.",
        known_failures=(f"{CASE_MIX} {UNLIKE}", _NO_GRADIENT),
        caveat=MASSES_ONLY,
        paper=replace(_PAPER, reported=[Reported("INbreast, VGG16", "accuracy", 0.981)]),
        explained_on=None,
    )
