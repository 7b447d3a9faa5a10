"""A finding's radiomics as a user sees and exports them. No score depends on these."""

from breastfusion.errors import InputError
from breastfusion.features.radiomics.files import Measurable, measurable
from breastfusion.imaging.region import Region, painted
from breastfusion.imaging.scan import Scan


def on_source(scan: Scan, region: Region) -> Measurable:
    return measurable(scan, painted([region], scan.shape))


def radiomics_of(scan: Scan, region: Region) -> dict[str, float]:
    """What `breastfusion radiomics` gives for that outline. Empty if too little of it is left."""
    # Imported here because it loads numba.
    from breastfusion.features.radiomics.engine import extract

    try:
        case = on_source(scan, region)
        return extract(case.image, case.mask, spacing=case.spacing)
    except InputError:
        return {}
