"""The default histology model."""

from breastfusion.features.measurements import RADIOMICS
from breastfusion.imaging.scan import Modality
from breastfusion.learning.training_set import Classes
from breastfusion.models.crops import field_copies, field_parts
from breastfusion.models.limitations import KNOWN_TISSUE, UNLIKE, Caveat, Data, When
from breastfusion.models.recipe import Recipe
from breastfusion.models.spec import Crop, ModelSpec, recipe_fields

_NO_ATYPIA = "It has no class for atypia, lymphoma or inflammation."
_SPEC = ModelSpec(
    crop=Crop(
        scale=None,
        finest=None,
        side=224,
        backbone="dinov2-base",
        blocks=(7, 9),
        normalised=True,
        part=1000,
        fills_glass=True,
    ),
    context=None,
    head_strength=0.002,
    fusion_shares={"dinov2-base": 1, RADIOMICS: 0.03},
    fusion_penalty=3,
    fusion_curvature=0.3,
    fusion_votes=4,
    linear_radiomics=True,
    # So that a camera's whole field is one tile.
    tile_side=1800,
    pools_findings=True,
)

RECIPE = Recipe(
    modality=Modality.HISTOLOGY,
    **recipe_fields(_SPEC),
    augment=field_copies,
    parts=field_parts,
    subtypes=Classes(("normal", "benign", "in situ", "invasive"), ("in situ", "invasive")),
    # For a cancer with no finer class. BreakHis' and the other public sets' are invasive.
    merged_labels={"malignant": "invasive", "normal": "benign"},
    intended_input="H&E breast tissue: a field at 40× to 400×, or a whole slide.",
    known_failures=(
        When(Data.WITH_BACH, _NO_ATYPIA, KNOWN_TISSUE),
        When(
            Data.WITH_BACH,
            "Its benign tissue comes from two laboratories, and its normal tissue and carcinoma in "
            "situ from one. It is less accurate at a laboratory that it has not seen.",
            UNLIKE,
        ),
        "Cellular benign lesions, such as adenosis, can score high, and a field of a cancer that "
        "shows mostly fat or stroma can score low.",
        "A small focus of cancer in a wide field can be missed. Box it to score it alone.",
    ),
    caveat=Caveat(
        "The model was trained on normal tissue, benign lesions and carcinoma, but not atypia.",
        "BACH",
        KNOWN_TISSUE,
        among_others=True,
    ),
)
