"""Finding and outlining lesions with the U-Net."""

from dataclasses import replace

from breastfusion.cards import models_root, read_card
from breastfusion.imaging.region import Box, Origin
from breastfusion.modalities.locating import LesionFinder, is_measurable
from breastfusion.modalities.profile import Check
from breastfusion.modalities.ultrasound import lesion_unet
from breastfusion.modalities.ultrasound.scan_area import find_scan_area
from breastfusion.networks.decoders import FILE_NAME, load_decoders
from breastfusion.once import loaded_once
from breastfusion.preprocessing.cleaning import Cleaned
from breastfusion.records.located import Located


class UltrasoundFinder(LesionFinder):
    def find(self, image: Cleaned, has_tissue: Check) -> Located:
        view = lesion_unet.view_of(image.picture, find_scan_area(image.picture))
        regions = shipped_unet().find(view, lesion_unet.encode(view.picture))
        regions = [each for each in regions if is_measurable(each.box) and has_tissue(each)]
        return Located(regions, "Found and outlined by the U-Net", view.steps)

    def in_box(self, image: Cleaned, box: Box) -> Located:
        whole = Box.whole(image.picture.shape)
        area = find_scan_area(image.picture)
        view = lesion_unet.view_of(image.picture, area if area.holds(box) else whole)
        tokens = lesion_unet.encode(view.picture)
        # A crop's edge says nothing about where the lesion ends, so it is no hint at first.
        found = shipped_unet().candidates(view, tokens)[:1] if box == whole else []
        regions = [
            replace(region, origin=Origin.BOX, confidence=None)
            for region in found
            if is_measurable(region.box)
        ] or [shipped_unet().outline(view, tokens, box)]
        return Located(regions, "Outlined in your box by the U-Net", view.steps)

    def load(self, *, searching: bool, boxes: bool) -> None:
        if searching or boxes:
            shipped_unet()


@loaded_once
def shipped_unet() -> lesion_unet.LesionUNet:
    folder = models_root() / "ultrasound-segmenter"
    threshold = read_card(folder).settings["threshold"]
    unet = lesion_unet.LesionUNet(
        load_decoders(folder / FILE_NAME, lesion_unet.build_decoder), threshold
    )
    unet.warm_up()
    return unet


FINDER = UltrasoundFinder()
