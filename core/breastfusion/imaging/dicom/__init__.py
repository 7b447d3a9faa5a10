"""Reading DICOM: header, decoding, display, scale and tags."""
