"""Measuring specimens. Training and analysis both come through here."""

from collections.abc import Sequence

import numpy as np

from breastfusion.features.cache import digest_of, feature_cache, from_json, to_json
from breastfusion.features.measurements import RADIOMICS, Measurements
from breastfusion.features.pooling import pooled
from breastfusion.features.radiomics import engine
from breastfusion.features.radiomics.settings import DEFAULT_SETTINGS
from breastfusion.features.specimen import Specimen
from breastfusion.locations import code_digest
from breastfusion.networks.backbones import as_rgb, backbone
from breastfusion.once import loaded_once


def measure(specimens: Sequence[Specimen], backbones: Sequence[str]) -> list[Measurements]:
    """Each backbone runs once, for every member that uses it and for the heat map."""
    if not specimens:
        return []
    pictures = np.stack([as_rgb(specimen.picture) for specimen in specimens])
    maps = {name: backbone(name)(pictures)[0] for name in backbones}
    return [
        Measurements(
            engine.extract(*specimen.for_radiomics()),
            {name: pooled(maps[name][index], specimen.cover) for name in backbones},
            {name: maps[name][index] for name in backbones},
        )
        for index, specimen in enumerate(specimens)
    ]


def measure_resumably(
    specimens: Sequence[Specimen], backbones: Sequence[str]
) -> list[Measurements]:
    """As `measure`, without the feature maps, and without repeating what an earlier run did."""
    cache = feature_cache()
    settings = (backbones, DEFAULT_SETTINGS, code_digest("features", "networks"))
    keys = [digest_of(specimen.picture, specimen.cover, settings) for specimen in specimens]
    entries = {key: entry for key in keys if (entry := cache.get(key))}
    missing = {key: each for key, each in zip(keys, specimens, strict=True) if key not in entries}
    for key, measured in zip(missing, measure(list(missing.values()), backbones), strict=True):
        entries[key] = {RADIOMICS: to_json(measured.radiomics), **measured.embeddings}
        cache.put(key, entries[key])
    return [
        Measurements(from_json(entries[key][RADIOMICS]), {b: entries[key][b] for b in backbones})
        for key in keys
    ]


def warm_up(backbones: Sequence[str]) -> None:
    _warm_radiomics()
    for name in backbones:
        backbone(name).warm_up()


_warm_radiomics = loaded_once(engine.warm_up)
