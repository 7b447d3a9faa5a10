"""A result in words, as a PDF and as DICOM."""
