"""Marking masses with the detector, and outlining them."""

from breastfusion.cards import models_root, read_card
from breastfusion.imaging.region import Box, Origin, Region
from breastfusion.modalities.locating import LesionFinder, is_measurable
from breastfusion.modalities.mammography import mass_detector
from breastfusion.modalities.mammography.breast import find_breast
from breastfusion.modalities.mammography.mass import outline_mass
from breastfusion.modalities.profile import Check
from breastfusion.networks.decoders import FILE_NAME, load_decoders
from breastfusion.once import loaded_once
from breastfusion.preprocessing.cleaning import Cleaned
from breastfusion.records.located import Located


class MammogramFinder(LesionFinder):
    def find(self, image: Cleaned, has_tissue: Check) -> Located:
        view = mass_detector.view_of(image.picture, find_breast(image.picture))
        marks = shipped_detector().find(view, mass_detector.encode(view.picture))
        regions = [
            self.outlined(image, box, Origin.AUTOMATIC, confidence)
            for box, confidence in marks
            if is_measurable(box)
        ]
        regions = list(filter(has_tissue, regions))
        return Located(regions, "Marked by the mass detector, then outlined", view.steps)

    def in_box(self, image: Cleaned, box: Box) -> Located:
        return Located([self.outlined(image, box, Origin.BOX)], "Outlined in your box")

    @staticmethod
    def outlined(
        image: Cleaned, box: Box, origin: Origin, confidence: float | None = None
    ) -> Region:
        """The region keeps the box that it was given, since the model's crop follows the box."""
        return Region(box, outline_mass(image.picture, box).within(box), origin, confidence)

    def load(self, *, searching: bool, boxes: bool) -> None:
        if searching:
            shipped_detector()


@loaded_once
def shipped_detector() -> mass_detector.MassDetector:
    folder = models_root() / "mammogram-segmenter"
    threshold = read_card(folder).settings["threshold"]
    detector = mass_detector.MassDetector(
        load_decoders(folder / FILE_NAME, mass_detector.build_decoder), threshold
    )
    detector.warm_up()
    return detector


FINDER = MammogramFinder()
