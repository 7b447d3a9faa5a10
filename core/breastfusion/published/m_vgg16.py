"""M-VGG16: VGG16 with its last 12 layers fine-tuned under a small dense head."""

from dataclasses import dataclass
from functools import partial

from breastfusion.cards import Paper, Reported, Variant
from breastfusion.features.trunk import Trunk
from breastfusion.imaging.scan import Modality
from breastfusion.learning.ensemble import Ensemble
from breastfusion.learning.fine_tuning import FineTuning
from breastfusion.learning.fitting import Schedule
from breastfusion.models.crops import tissue_input
from breastfusion.models.limitations import KNOWS_TUMOURS_ONLY, TUMOURS_ONLY, UNLIKE, Data, When
from breastfusion.models.recipe import HEAD, PaperProtocol, Recipe, ScoringUnit
from breastfusion.models.settings import setting
from breastfusion.networks.heads import Head
from breastfusion.preprocessing.augmentation import jittered

MODALITIES = (Modality.HISTOLOGY,)


@dataclass(frozen=True)
class Settings:
    backbone: str = setting("vgg16", "Backbone")
    side: int = setting(128, "Side of the picture, in pixels", least=32)
    epochs: int = setting(6, "Most epochs", least=1)
    cycle_epochs: int = setting(6, "Epochs in a cycle of the learning rate", least=1)
    batch: int = setting(16, "Batch size", least=2)
    learning_rate: float = setting(1e-4, "Highest learning rate")


FULL = Settings(side=224, epochs=50, cycle_epochs=10, batch=32)

# The paper's accuracy, in percent.
_BACKBONES = {"vgg16": 93.68, "vgg19": 92.30, "inception-v3": 91.45, "alexnet": 85.68}
_PAPER = Paper(
    citation="Application of VGG16 Transfer Learning for Breast Cancer Detection",
    reported=[Reported("BreakHis", "accuracy", 0.9368), Reported("BreakHis", "AUC", 0.9838)],
    protocol="The images are split 70/30 at random, and the 30% both stop the training and give "
    "the figures.",
    explanation="The paper splits by image, so fields of one slide are both learned and tested. We "
    "infer that the network learns to recognise slides. It also has all 7,909 images and a longer "
    "schedule, where the shipped run has 672.",
)


def recipe(modality: Modality, settings: Settings) -> Recipe:
    trunk = Trunk(settings.backbone, (settings.side, settings.side), tuned=12, reused=False)
    schedule = Schedule(
        epochs=settings.epochs,
        batch=settings.batch,
        rate=settings.learning_rate,
        shape="cyclical",
        cycle_epochs=settings.cycle_epochs,
        clip_norm=1.0,
    )
    head = Head((256, 128), dropout=0.25, l2=1e-5, batch_norm=True)
    network = FineTuning(trunk, head, schedule, augment=jittered, balanced=True)
    return Recipe(
        modality=modality,
        scoring_unit=ScoringUnit.LESIONS,
        model_input=partial(tissue_input, side=settings.side),
        extractors=(trunk,),
        radiomics=False,
        ensemble=Ensemble({HEAD: network}, tuned=(HEAD,), plain_mean=True),
        protocol=PaperProtocol(test_share=0.3),
        summary="A published method: VGG16 with its last 12 layers fine-tuned, under two dense "
        "layers. It uses no radiomics.",
        intended_input="An H&E field of a breast tumour, at 40× to 400×. Larger images are tiled.",
        known_failures=(
            KNOWS_TUMOURS_ONLY,
            When(
                Data.BREAKHIS_SAMPLE,
                "The shipped model learned from few patients of one laboratory, and was calibrated "
                "and tested on fewer still, so its figures are uncertain.",
                UNLIKE,
            ),
        ),
        caveat=TUMOURS_ONLY,
        paper=_PAPER,
        explained_on=Data.BREAKHIS_SAMPLE,
        variants=tuple(
            Variant(name, f"accuracy {percent:.2f}%", name == settings.backbone)
            for name, percent in _BACKBONES.items()
        ),
    )
