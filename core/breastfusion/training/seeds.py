"""Random numbers that depend on the seed and the case, and not on the order of the work."""

import zlib

import numpy as np

from breastfusion.datasets.case import Case


def rng_for(case: Case, seed: int) -> np.random.Generator:
    return np.random.default_rng([seed, zlib.crc32(case.name.encode())])
