"""What a scan should look like through another of its windows."""

from dataclasses import replace

from breastfusion.imaging.dicom.display import apply_window


def with_window(scan, window):
    pixels = apply_window(scan.values, window)
    if scan.inverted:
        pixels = 1 - pixels
    if scan.valid is not None:
        pixels[~scan.valid] = 0
    return replace(scan, pixels=pixels)
