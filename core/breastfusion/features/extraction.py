"""Measuring model inputs. Training and analysis both come through here."""

from collections.abc import Sequence

from breastfusion.features.cache import digest_of, feature_cache, from_json, to_json
from breastfusion.features.deep import DeepExtractor
from breastfusion.features.measurements import RADIOMICS, Extractor, Measurements
from breastfusion.features.model_input import ModelInput
from breastfusion.features.radiomics import engine
from breastfusion.features.radiomics.settings import DEFAULT_SETTINGS
from breastfusion.locations import code_digest
from breastfusion.once import loaded_once


def measure(
    model_inputs: Sequence[ModelInput], extractors: Sequence[Extractor], *, radiomics: bool = True
) -> list[Measurements]:
    if not model_inputs:
        return []
    measured = [
        Measurements(engine.extract(*model_input.for_radiomics()) if radiomics else {})
        for model_input in model_inputs
    ]
    for extractor in extractors:
        for whole, part in zip(measured, extractor(model_inputs), strict=True):
            whole.blocks.update(part.blocks)
            whole.feature_maps.update(part.feature_maps)
    return measured


def measure_resumably(
    model_inputs: Sequence[ModelInput], extractors: Sequence[Extractor], *, radiomics: bool
) -> list[Measurements]:
    """As `measure`, without the feature maps, and without repeating what an earlier run did."""
    kept = [each for each in extractors if getattr(each, "cacheable", True)]
    others = [each for each in extractors if each not in kept]
    cached = _through_cache(model_inputs, kept, radiomics=radiomics)
    return [
        Measurements(one.radiomics, dict(sorted((one.blocks | other.blocks).items())))
        for one, other in zip(cached, measure(model_inputs, others, radiomics=False), strict=True)
    ]


def _through_cache(
    model_inputs: Sequence[ModelInput], extractors: Sequence[Extractor], *, radiomics: bool
) -> list[Measurements]:
    cache = feature_cache()
    weights = [each.weights_digest() for each in extractors if isinstance(each, DeepExtractor)]
    settings = (extractors, weights, radiomics and DEFAULT_SETTINGS)
    code = code_digest("features", "networks", "preprocessing", "modalities", "published")
    keys = [digest_of(*_content(each), settings, code) for each in model_inputs]
    entries = {key: entry for key in keys if (entry := cache.get(key))}
    missing = {
        key: each for key, each in zip(keys, model_inputs, strict=True) if key not in entries
    }
    fresh = measure(list(missing.values()), extractors, radiomics=radiomics)
    for key, measured in zip(missing, fresh, strict=True):
        entries[key] = {RADIOMICS: to_json(measured.radiomics), **measured.blocks}
        cache.put(key, entries[key])
    return [
        Measurements(
            from_json(entries[key][RADIOMICS]),
            {name: block for name, block in entries[key].items() if name != RADIOMICS},
        )
        for key in keys
    ]


def _content(model_input: ModelInput) -> list[object]:
    close_up = _content(model_input.close_up) if model_input.close_up else []
    return [model_input.picture, model_input.cover, *model_input.extras.values(), *close_up]


def warm_up(extractors: Sequence[Extractor]) -> None:
    _warm_radiomics()
    for extractor in extractors:
        if isinstance(extractor, DeepExtractor):
            extractor.network().warm_up()


_warm_radiomics = loaded_once(engine.warm_up)
