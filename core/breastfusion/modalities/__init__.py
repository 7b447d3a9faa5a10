"""What differs between mammograms, ultrasound and histology."""

# By each modality's name. Here, so that `--help` can list them without importing the library.
PACKAGES = {
    "mammogram": "breastfusion.modalities.mammography",
    "ultrasound": "breastfusion.modalities.ultrasound",
    "histology": "breastfusion.modalities.histology",
}
