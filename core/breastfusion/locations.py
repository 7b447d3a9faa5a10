"""Where the product's own files and its caches are."""

import os
from pathlib import Path

import platformdirs


def resource_root() -> Path:
    """The folder with `app.py`, `pages/`, `models/` and `.streamlit/`, in a checkout or a wheel."""
    package = Path(__file__).resolve().parent
    return package.parent.parent if package.parent.name == "core" else package / "bundled"


def cache_root() -> Path:
    """The folder for features that can be computed again."""
    chosen = os.environ.get("BREASTFUSION_CACHE")
    return Path(chosen) if chosen else platformdirs.user_cache_path("breastfusion")
