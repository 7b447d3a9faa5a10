"""HyFusion-X: three backbones, Gabor and Haar features, and three boosters, on one region."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Any, ClassVar, Literal, Self, get_args

import cv2
import numpy as np
import pywt
from catboost import CatBoostClassifier
from numpy.typing import NDArray
from safetensors.numpy import load_file, save_file
from scipy.ndimage import binary_fill_holes
from skimage.filters import gabor_kernel, threshold_multiotsu
from sklearn.ensemble import AdaBoostClassifier
from sklearn.feature_selection import f_classif
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

from breastfusion.cards import Paper, Reported
from breastfusion.features.deep import PlainFeatures
from breastfusion.features.measurements import Measurements
from breastfusion.features.model_input import SIDE, ModelInput
from breastfusion.imaging.region import Box, Region
from breastfusion.imaging.scan import Modality
from breastfusion.learning.base import MulticlassMember
from breastfusion.learning.ensemble import Ensemble
from breastfusion.learning.estimators import class_logits, load_estimator, save_estimator
from breastfusion.learning.members import LogisticHead
from breastfusion.learning.training_set import Classes, Codes, Floats, Table, joined
from breastfusion.modalities.locating import is_measurable
from breastfusion.modalities.mammography.breast import find_breast
from breastfusion.models.crops import lesion_input
from breastfusion.models.limitations import CASE_MIX, MASSES_ONLY, UNLIKE, Data, When
from breastfusion.models.recipe import HEAD, PaperProtocol, PaperVariant, Recipe, ScoringUnit
from breastfusion.models.settings import setting
from breastfusion.preprocessing.augmentation import random_warp
from breastfusion.preprocessing.cleaning import Cleaned
from breastfusion.preprocessing.geometry import crop, resize, resized, warped
from breastfusion.preprocessing.intensity import apply_outline, equalise, rebuild_from_haar, sharpen
from breastfusion.preprocessing.morphology import enlarged, largest_piece, reduced
from breastfusion.preprocessing.step import Step
from breastfusion.records.located import Located

MODALITIES = (Modality.ULTRASOUND, Modality.MAMMOGRAM)


@dataclass(frozen=True)
class Settings:
    trees: int = setting(500, "Trees in each booster", least=1)
    feature_share: float = setting(0.2, "Share of the features tried at a split", least=0.01)
    marked: bool = setting(True, "The detector's mark in place of Otsu's", only=Modality.MAMMOGRAM)
    cropped: bool = setting(True, "Cropped to the region", only=Modality.MAMMOGRAM)


FULL = Settings(feature_share=1.0, marked=False)
EARLIER = {"marked": False, "cropped": False}

_OTSU_SIDE = 448
_KERNEL = np.ones((3, 3), np.uint8)

GABOR = "gabor"
HAAR = "haar"
_FREQUENCIES = (0.1, 0.3, 0.5)
_ANGLES = (0, 45, 90, 135)

Kind = Literal["xgboost", "adaboost", "catboost"]
# Blocks that compete with each other, and how many of their features are kept.
Quota = tuple[tuple[str, ...], int]

_LEARNING_RATE = 0.1
_SUFFIXES = {"xgboost": "ubj", "catboost": "cbm"}

_CLASSES = Classes(("normal", "benign", "malignant"))
_BACKBONES = ("resnet50", "inception-v3", "mobilenet-v2")
_QUOTAS = ((_BACKBONES, 550), ((GABOR,), 10), ((HAAR,), 40))
_CITATION = (
    "Shaukat et al. 2025, HyFusion-X: hybrid deep and traditional feature fusion with ensemble "
    "classifiers for breast cancer detection using mammogram and ultrasound images, "
    "doi:10.1038/s41598-025-22262-1"
)
_PAPERS = {
    Modality.ULTRASOUND: Paper(
        citation=_CITATION,
        reported=[Reported("BUSI", "accuracy", 0.9702), Reported("Rodrigues", "accuracy", 0.9867)],
        protocol="All images, near-duplicates too, are masked with their supplied outlines and "
        "split 70/30 at random.",
        explanation="The paper masks each image with its supplied outline. A normal image has an "
        "empty one and turns black, and we infer that the way the others were drawn also tells "
        "their class. By patient, near-duplicates are left out and the outline is the U-Net's.",
    ),
    Modality.MAMMOGRAM: Paper(
        citation=_CITATION,
        reported=[
            Reported("Mini-DDSM", "accuracy", 0.95),
            Reported("INbreast", "accuracy", 0.9706),
        ],
        protocol="Abnormal images are masked with the radiologist's marks, and the images are "
        "split 90/10 at random.",
        explanation="The paper's sets are Mini-DDSM and INbreast, and the shipped model's is the "
        "smaller mini-MIAS. Only an abnormal image has a drawn contour, so we infer that masking "
        "with it tells normal from abnormal. By patient, every image is segmented by multi-Otsu.",
    ),
}
_PAPER_BY_LESION = replace(
    _PAPERS[Modality.MAMMOGRAM],
    protocol="The lesions are cropped by the radiologist's marks, and split 90/10 at random.",
    explanation="The paper's classes include normal, and only an abnormal image has a drawn "
    "contour, so we infer that masking with it tells normal from abnormal. The shipped model has "
    "the harder task alone: benign against malignant masses, in CBIS-DDSM.",
)
_OTSU = PaperVariant(
    "Otsu's region", "accuracy 97.06% on INbreast", {"marked": False, "cropped": True}
)
_NO_GRADIENT = (
    "Trees have no gradient, so the heat map is that of a logistic head on ResNet50's features, "
    "which has no vote."
)
_SUMMARY = "A published method: XGBoost, AdaBoost and CatBoost on 600 deep, Gabor and Haar features"


def contour_or_brightest(image: Cleaned) -> Located:
    """A mammogram's lesion by its drawn red contour, or else by its brightest class of grey."""
    inside, method = None, "Inside the red contour drawn on the image"
    if image.scan and image.scan.pixels.ndim == 3:
        inside = inside_red_contour(image.scan.display)
    if inside is None:
        inside, method = brightest_class(image.picture), "The brightest of three classes of grey"
    regions = [Region.from_mask(inside)] if inside.any() else []
    return Located([region for region in regions if is_measurable(region.box)], method)


def inside_red_contour(rgb: NDArray[np.uint8]) -> NDArray[np.bool_] | None:
    hue, saturation, value = cv2.split(cv2.cvtColor(rgb, cv2.COLOR_RGB2HSV))
    red = ((hue <= 10) | (hue >= 170)) & (saturation >= 120) & (value >= 70)
    closed = cv2.morphologyEx(red.astype(np.uint8), cv2.MORPH_CLOSE, _KERNEL, iterations=2)
    contours, _ = cv2.findContours(closed, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    if not contours:
        return None
    largest = max(contours, key=cv2.contourArea)
    inside = cv2.drawContours(np.zeros_like(closed), [largest], -1, 1, cv2.FILLED) > 0
    # Red lettering encloses next to nothing.
    return inside if inside.sum() > 2 * (inside & red).sum() else None


def brightest_class(grey: NDArray[np.float32]) -> NDArray[np.bool_]:
    """Multi-Otsu within the breast: over the whole image it finds the muscle or a label."""
    small = reduced(grey, _OTSU_SIDE)
    breast = find_breast(small).mask
    levels = np.rint(255 * small).astype(np.uint8)
    if len(np.unique(levels[breast])) < 3:
        return np.zeros(grey.shape, bool)
    upper = threshold_multiotsu(levels[breast], 3)[1]
    bright: NDArray = (breast & (levels > upper)).astype(np.uint8)
    for operation in (cv2.MORPH_OPEN, cv2.MORPH_CLOSE):
        bright = cv2.morphologyEx(bright, operation, _KERNEL)
    return enlarged(binary_fill_holes(largest_piece(bright > 0)), grey.shape)


def masked_ultrasound(image: Cleaned, region: Region) -> ModelInput:
    steps = [*image.steps, resize(image.picture, SIDE)]
    return _masked(image, region, Box.whole(image.picture.shape), steps)


def masked_mammogram(image: Cleaned, region: Region, *, cropped: bool = False) -> ModelInput:
    frame = region.box if cropped else Box.whole(image.picture.shape)
    steps = [crop(image.picture, frame)] if cropped else []
    steps.append(resize(image.picture[frame.slices], SIDE))
    return _masked(image, region, frame, _enhanced(steps, tiles=8))


def mass_crop(image: Cleaned, region: Region) -> ModelInput:
    """Not masked, since a computed outline cuts off the margin, which tells most."""
    mass = lesion_input(image, region, context=1.4, finest=128)
    # A mass spans about two of the eight tiles across a whole view.
    return replace(mass, steps=tuple(_enhanced([*mass.steps], tiles=2)), close_up=mass)


def _enhanced(steps: list[Step], *, tiles: int) -> list[Step]:
    steps.append(equalise(steps[-1].picture, (tiles, tiles)))
    steps.append(rebuild_from_haar(steps[-1].picture))
    return [*steps, sharpen(steps[-1].picture)]


def _masked(image: Cleaned, region: Region, frame: Box, steps: list[Step]) -> ModelInput:
    cover = resized(region.within(frame), (SIDE, SIDE))
    close_up = lesion_input(image, region, context=1.5) if region.inside.any() else None
    return ModelInput(
        frame, (*steps, apply_outline(steps[-1].picture, cover)), cover, close_up=close_up
    )


def sheared(original: ModelInput, rng: np.random.Generator) -> list[ModelInput]:
    warp = random_warp(original.cover.shape, rng, shear=0.2)
    steps = (Step("Shear", warped(original.picture, warp), {}),)
    return [replace(original, steps=steps, cover=warped(original.cover, warp))]


@dataclass(frozen=True)
class GaborAndHaar:
    # The Haar bands give the picture back exactly.
    cacheable: ClassVar[bool] = False

    def __call__(self, model_inputs: Sequence[ModelInput]) -> list[Measurements]:
        return [
            Measurements({}, {GABOR: gabor_means(each.picture), HAAR: haar_bands(each.picture)})
            for each in model_inputs
        ]


def gabor_means(grey: NDArray[np.float32]) -> NDArray[np.float32]:
    """The mean size of each filter's real and imaginary response. A signed mean would only
    restate the picture's brightness."""
    responses = (cv2.filter2D(grey, -1, k, borderType=cv2.BORDER_REFLECT) for k in _gabor_kernels())
    return np.array([np.abs(response).mean() for response in responses], np.float32)


def haar_bands(grey: NDArray[np.float32]) -> NDArray[np.float32]:
    """The four bands of one level, flattened: as many values as the picture has."""
    approximation, details = pywt.dwt2(grey, "haar")
    return np.stack([approximation, *details]).ravel()


@cache
def _gabor_kernels() -> list[NDArray[np.float32]]:
    kernels = [gabor_kernel(f, np.radians(angle)) for angle in _ANGLES for f in _FREQUENCIES]
    return [part.astype(np.float32) for each in kernels for part in (each.real, each.imag)]


@dataclass(eq=False)
class Boosting(MulticlassMember):
    """One booster, on the features that ANOVA ranks highest in each group of blocks."""

    kind: Kind
    quotas: tuple[Quota, ...]
    trees: int
    # The share of the features that each split may choose from.
    feature_share: float

    def fit(self, X: Table, y: Codes, sample_weight: Floats | None = None) -> Self:
        self.columns_ = [best_by_anova(joined(X, own), y, count) for own, count in self.quotas]
        # The classes that it met.
        self.seen_, codes = np.unique(y, return_inverse=True)
        self.trees_ = self._unfitted()
        self.trees_.fit(self._values(X), codes, sample_weight=sample_weight)
        return self

    def _unfitted(self) -> Any:
        shared = {"n_estimators": self.trees, "learning_rate": _LEARNING_RATE}
        shared["random_state"] = self.random_state
        if self.kind == "xgboost":
            return XGBClassifier(max_bin=32, colsample_bytree=self.feature_share, **shared)
        if self.kind == "adaboost":
            tree = DecisionTreeClassifier(max_depth=2, max_features=self.feature_share / 4)
            return AdaBoostClassifier(tree, **shared)
        return CatBoostClassifier(
            depth=4,
            border_count=32,
            rsm=self.feature_share,
            verbose=False,
            allow_writing_files=False,
            **shared,
        )

    def _values(self, X: Table) -> Floats:
        groups = zip(self.quotas, self.columns_, strict=True)
        return np.hstack([joined(X, blocks)[:, kept] for (blocks, _), kept in groups])

    def logits(self, X: Table) -> Floats:
        return class_logits(self.trees_.predict_proba(self._values(X)), self.seen_, self.classes)

    def save(self, stem: Path) -> None:
        if self.kind == "adaboost":
            save_estimator(self.trees_, stem)
        else:
            self.trees_.save_model(f"{stem}.{_SUFFIXES[self.kind]}")
        arrays = {str(index): kept for index, kept in enumerate(self.columns_)}
        save_file(arrays | {"seen": self.seen_}, f"{stem}.safetensors")

    def load(self, stem: Path) -> Self:
        if self.kind == "xgboost":
            self.trees_ = XGBClassifier()
            self.trees_.load_model(bytearray(Path(f"{stem}.ubj").read_bytes()))
        elif self.kind == "adaboost":
            self.trees_ = load_estimator(stem)
        else:
            self.trees_ = CatBoostClassifier().load_model(blob=Path(f"{stem}.cbm").read_bytes())
        arrays = load_file(f"{stem}.safetensors")
        self.columns_ = [arrays[str(index)] for index in range(len(self.quotas))]
        self.seen_ = arrays["seen"]
        return self


def best_by_anova(values: Floats, target: Codes, count: int) -> Codes:
    # A constant feature has no F value, and goes last.
    with warnings.catch_warnings(action="ignore"):
        ratios = np.nan_to_num(f_classif(values, target)[0], nan=-1)
    return np.sort(np.argsort(-ratios, kind="stable")[:count])


def recipe(modality: Modality, settings: Settings) -> Recipe:
    ultrasound = modality is Modality.ULTRASOUND
    otsu, cropped = (not ultrasound and each for each in (not settings.marked, settings.cropped))
    boosters = {
        kind: Boosting(kind, _QUOTAS, settings.trees, min(settings.feature_share, 1.0))
        for kind in get_args(Kind)
    }
    by_image = Recipe(
        modality=modality,
        scoring_unit=ScoringUnit.IMAGE,
        search=contour_or_brightest if otsu else None,
        model_input=masked_ultrasound if ultrasound else partial(masked_mammogram, cropped=cropped),
        augment=sheared,
        extractors=(*(PlainFeatures(name, SIDE) for name in _BACKBONES), GaborAndHaar()),
        radiomics=False,
        ensemble=Ensemble(boosters, {HEAD: LogisticHead(_BACKBONES[:1], 0.003)}, classes=_CLASSES),
        protocol=PaperProtocol(
            test_share=0.3 if ultrasound else 0.1,
            supplied_outlines=True,
            source="BUSI" if ultrasound else None,
        ),
        summary=f"{_SUMMARY} of {'one region' if cropped else 'the whole image'}, masked by its "
        "outline. It tells normal, benign and malignant apart.",
        intended_input="One B-mode ultrasound frame of a breast."
        if ultrasound
        else "One whole mammographic view, processed for presentation.",
        known_failures=(
            "It sees only what lies inside the outline, and nothing of the tissue around it.",
            "Multi-Otsu outlines the brightest tissue, which is seldom the lesion."
            if otsu
            else "It was trained on automatic outlines, and is untested with a reader's.",
            _NO_GRADIENT,
        ),
        paper=_PAPERS[modality],
        explained_on=Data.WITH_BUSI if ultrasound else Data.MIAS,
        variants=() if ultrasound else (_OTSU,),
    )
    return _by_lesion(by_image) if cropped and not otsu else by_image


def _by_lesion(by_image: Recipe) -> Recipe:
    return replace(
        by_image,
        scoring_unit=ScoringUnit.LESIONS,
        model_input=mass_crop,
        ensemble=replace(by_image.ensemble, classes=Classes()),
        protocol=PaperProtocol(test_share=0.1),
        summary=f"{_SUMMARY} of a mass's crop. The detector's mark or your box places it, since "
        "the paper's multi-Otsu seldom finds the lesion.",
        intended_input="A mass in a mammogram processed for presentation: a whole view, a view "
        "with a box or mask, or a crop of the mass.",
        known_failures=(
            "It was trained on lesions only, so it also classifies a false mark as benign or "
            "malignant.",
            When(
                Data.CBIS_MASSES,
                "The shipped model was trained on masses on scanned film, nearly half of them "
                "malignant, so it overestimates risk in screening. Unaided on another hospital's "
                "films, it is not clearly better than chance.",
                f"{CASE_MIX} {UNLIKE}",
            ),
            _NO_GRADIENT,
        ),
        caveat=MASSES_ONLY,
        paper=_PAPER_BY_LESION,
        explained_on=Data.CBIS_MASSES,
    )
