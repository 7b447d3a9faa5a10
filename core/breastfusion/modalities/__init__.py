"""What differs between mammograms, ultrasound and histology."""
