"""M-VGG16: VGG16 with its last layers fine-tuned under a small dense head."""

from dataclasses import asdict, dataclass, replace
from functools import partial

import numpy as np

from breastfusion.cards import Paper, Reported
from breastfusion.features.model_input import ModelInput
from breastfusion.features.trunk import Trunk
from breastfusion.imaging.region import Region
from breastfusion.imaging.scan import Modality
from breastfusion.learning.ensemble import Ensemble
from breastfusion.learning.fine_tuning import FineTuning
from breastfusion.learning.fitting import Schedule
from breastfusion.models.crops import tissue_input
from breastfusion.models.limitations import KNOWS_TUMOURS_ONLY, TUMOURS_ONLY, UNLIKE, Data, When
from breastfusion.models.recipe import HEAD, PaperProtocol, PaperVariant, Recipe, ScoringUnit
from breastfusion.models.settings import setting
from breastfusion.networks.heads import Head
from breastfusion.preprocessing.augmentation import jittered
from breastfusion.preprocessing.cleaning import Cleaned
from breastfusion.preprocessing.intensity import even_colours
from breastfusion.preprocessing.step import Step

MODALITIES = (Modality.HISTOLOGY,)


@dataclass(frozen=True)
class Settings:
    backbone: str = setting("vgg16", "Backbone")
    side: int = setting(224, "Side of the picture, in pixels", least=32)
    tile_side: int = setting(1000, "Side of a larger image's tiles, in pixels", least=32)
    pooled_tiles: bool = setting(True, "Tiles averaged")
    even_colours: bool = setting(True, "Colours normalised")
    tuned_layers: int = setting(4, "Last layers tuned", least=2)
    augmented: bool = setting(True, "Augmentation")
    copies: int = setting(2, "Augmented copies of each tile (0 for a new one each epoch)")
    epochs: int = setting(50, "Most epochs", least=1)
    cycle_epochs: int = setting(10, "Epochs in a cycle of the learning rate", least=1)
    batch: int = setting(32, "Batch size", least=2)
    learning_rate: float = setting(1e-4, "Highest learning rate")
    stops_on_auc: bool = setting(True, "Stops on the AUC, and not the loss")


FULL = Settings(even_colours=False, tuned_layers=12, copies=0, stops_on_auc=False)
EARLIER = asdict(replace(FULL, tile_side=560, pooled_tiles=False))

_VARIANTS = (
    PaperVariant("vgg16", "accuracy 93.68%", {"backbone": "vgg16", "augmented": True}),
    PaperVariant("no augmentation", "accuracy 83.09%", {"backbone": "vgg16", "augmented": False}),
    PaperVariant("vgg19", "accuracy 92.30%", {"backbone": "vgg19"}),
    PaperVariant("inception-v3", "accuracy 91.45%", {"backbone": "inception-v3"}),
    PaperVariant("alexnet", "accuracy 85.68%", {"backbone": "alexnet"}),
)
_PAPER = Paper(
    citation="Fatima and Soliman 2025, Application of VGG16 Transfer Learning for Breast Cancer "
    "Detection, doi:10.3390/info16030227",
    reported=[Reported("BreakHis", "accuracy", 0.9368), Reported("BreakHis", "AUC", 0.9838)],
    protocol="The images are split 70/30 at random, and the 30% both stop the training and give "
    "the figures.",
    explanation="The paper splits by image, so fields of one slide are both learned and tested. We "
    "infer that the network learns to recognise slides. It also has all 7,909 images of BreakHis, "
    "where the shipped run has 672.",
)


def field(image: Cleaned, region: Region, *, side: int, evened: bool) -> ModelInput:
    tile = tissue_input(image, region, side=side)
    if not evened:
        return tile
    return replace(tile, steps=(*tile.steps, even_colours(tile.picture, tile.cover)))


def copied(original: ModelInput, rng: np.random.Generator, *, copies: int) -> list[ModelInput]:
    pictures = (jittered(original.picture, rng) for _ in range(copies))
    return [replace(original, steps=(Step("Augment", each, {}),)) for each in pictures]


def recipe(modality: Modality, settings: Settings) -> Recipe:
    # Fixed copies go through the frozen layers once, and new ones in every epoch.
    anew = settings.augmented and not settings.copies
    trunk = Trunk(settings.backbone, (settings.side,) * 2, settings.tuned_layers, reused=not anew)
    schedule = Schedule(
        epochs=settings.epochs,
        batch=settings.batch,
        rate=settings.learning_rate,
        shape="cyclical",
        cycle_epochs=settings.cycle_epochs,
        stops_on_auc=settings.stops_on_auc,
        clip_norm=1.0,
    )
    network = FineTuning(
        trunk,
        Head((256, 128), dropout=0.25, l2=1e-5, batch_norm=True),
        schedule,
        augment=jittered if anew else None,
        balanced=True,
        once_an_image=True,
    )
    return Recipe(
        modality=modality,
        scoring_unit=ScoringUnit.LESIONS,
        tile_side=settings.tile_side,
        pools_findings=settings.pooled_tiles,
        model_input=partial(field, side=settings.side, evened=settings.even_colours),
        augment=partial(copied, copies=settings.copies) if settings.augmented else None,
        extractors=(trunk,),
        radiomics=False,
        merged_labels={"normal": "benign"},
        ensemble=Ensemble({HEAD: network}, tuned=(HEAD,), plain_mean=True),
        protocol=PaperProtocol(test_share=0.3, source="BreakHis"),
        summary=f"A published method: VGG16 with its last {settings.tuned_layers} layers "
        "fine-tuned, under two dense layers. It uses no radiomics.",
        intended_input="An H&E field of a breast tumour, at 40× to 400×. Larger images are tiled.",
        known_failures=(
            KNOWS_TUMOURS_ONLY,
            When(
                Data.BREAKHIS_SAMPLE,
                "The shipped model was trained on few patients, and was calibrated and tested on "
                "fewer still, so its figures are uncertain. It is weak at a laboratory that it has "
                "not seen, and on BreakHis, left out, not clearly better than chance.",
                UNLIKE,
            ),
        ),
        caveat=TUMOURS_ONLY,
        paper=_PAPER,
        explained_on=Data.BREAKHIS_SAMPLE,
        variants=_VARIANTS,
    )
