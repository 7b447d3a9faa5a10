import numpy as np

from breastfusion.networks.backbones import encoder

# From Hugging Face transformers 5.27 on torch: the outputs of blocks 6 and 12 for this pattern,
# each token standardised; every 128th channel at three cells.
CELLS = ([0, 3, 7], [0, 5, 11])
REFERENCE = [
    [0.9308, 0.0132, -0.4966, 0.5016, 0.1101, 0.8745],
    [0.6506, 1.613, 0.4921, 0.6781, 0.5042, 1.0076],
    [0.0078, -0.3496, -0.1999, 0.6669, 0.1354, 1.2532],
]


def test_tokens_equal_the_original_implementations():
    y, x = np.mgrid[:112, :168]
    waves = [np.sin(x / 9) * np.cos(y / 5), np.sin((x + y) / 13), np.cos(x * y / 900)]
    pattern = (np.dstack(waves) / 2 + 0.5).astype(np.float32)
    tokens = encoder((112, 168), (6, 12))(pattern[None])[0][0]
    np.testing.assert_allclose(tokens[CELLS][:, ::128], REFERENCE, atol=5e-4)
