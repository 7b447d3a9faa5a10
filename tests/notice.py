"""Writes NOTICE from the shipped models' cards: `python tests/notice.py`."""

import textwrap
from collections import defaultdict
from pathlib import Path

from breastfusion.cards import read_card, shipped_models
from breastfusion.networks.shipped import SHIPPED_WEIGHTS

NOTICE = Path(__file__).parents[1] / "NOTICE"
OPENING = """\
BreastFusion: terms of its models' data and backbones

BreastFusion is research software, not a medical device. Its models learned from the public data
sets below, and most start from a pretrained network, their backbone. No image and no backbone's
file is shipped. A fine-tuned model holds changed copies of some of its backbone's layers.

Some of the data is for research or non-commercial use only, and for some no licence was found.
Check the terms of every data set behind a model before you use it for anything else. That includes
the recogniser, which checks every image. A data set's terms are given as its publisher or third
parties report them, and a backbone's as its page on huggingface.co states them. The timm/
backbones learned from ImageNet, whose images have terms of their own.
"""
CLOSING = """\
OTHER WORK

The viewer includes Konva, under the MIT licence. Its text is in konva.LICENSE, beside the script.
"""


def entry(name, *lines):
    wrapped = (textwrap.fill(x, 100, initial_indent="  ", subsequent_indent="    ") for x in lines)
    return "\n".join([name, *wrapped, ""])


def notice():
    models, credits = [], defaultdict(dict)
    for name, folder in sorted(shipped_models().items()):
        card = read_card(folder)
        data = [f"Data: {source.name}. {source.terms}" for source in card.sources]
        backbones = [f"Backbone: {each}. {SHIPPED_WEIGHTS[each].terms}" for each in card.backbones]
        models.append(entry(name, *data, *backbones))
        for source in card.sources:
            credits[source.name][source.credit] = None
    named = [entry(name, *credits[name]) for name in sorted(credits, key=str.casefold)]
    return "\n".join([OPENING, "MODELS\n", *models, "CREDIT FOR THE DATA\n", *named, CLOSING])


if __name__ == "__main__":
    NOTICE.write_text(notice(), "utf-8")
