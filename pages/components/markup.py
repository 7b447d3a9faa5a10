"""Small pieces of HTML. Whatever comes from a user or a file is escaped here or by the caller."""

import base64
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from html import escape

import numpy as np
import streamlit as st
from numpy.typing import NDArray

from breastfusion.errors import BreastFusionError
from breastfusion.imaging.writing import png_bytes
from pages.components.access import is_demo

_PATH = re.compile(r"(?<!\S)(/[^\s/]+/|[A-Za-z]:\\|\\\\)")


def without_paths(message: str) -> str:
    """A demo's visitors learn nothing of the server's folders."""
    if is_demo() and _PATH.search(message):
        return "This failed. The cause names a file or folder, which the demo does not show."
    return message


def notice(text: str, *, strong: bool = False) -> str:
    role = 'class="bf-notice strong" role="alert"' if strong else 'class="bf-notice"'
    return f"<p {role}>{escape(without_paths(text))}</p>"


@contextmanager
def errors_shown() -> Iterator[None]:
    """An error ends this part of the page with its message, and the rest is drawn."""
    try:
        yield
    except BreastFusionError as error:
        st.html(notice(str(error), strong=True))


def small(text: str) -> str:
    return f'<p class="bf-small">{escape(text)}</p>'


def heading(text: str) -> str:
    return f'<h4 class="bf-breast">{escape(text)}</h4>'


def facts(rows: Mapping[str, str]) -> str:
    cells = "".join(
        f"<dt>{escape(name)}</dt><dd>{escape(value)}</dd>" for name, value in rows.items()
    )
    return f'<dl class="bf-facts">{cells}</dl>'


def estimate(probability: str, about: str) -> str:
    return (
        f'<div class="bf-probability"><b>{escape(probability)}</b>'
        f"<span>estimated probability {about}</span></div>"
    )


def working(text: str) -> str:
    return f'<div class="bf-working" role="status">{small(text)}</div>'


def figure(picture: NDArray[np.uint8] | bytes, title: str, caption: str = "") -> str:
    """`picture` is pixels or a JPEG file. `caption` is HTML."""
    kind, file = ("jpeg", picture) if isinstance(picture, bytes) else ("png", png_bytes(picture))
    source = base64.b64encode(file).decode()
    return (
        f'<figure><img src="data:image/{kind};base64,{source}" alt="{escape(title)}">'
        f"<figcaption><b>{escape(title)}</b>{caption}</figcaption></figure>"
    )


def parameters(values: Mapping[str, float | str]) -> str:
    """A step's, as the caption of its figure."""
    return "".join(
        f"<span>{escape(name)}: {escape(value if isinstance(value, str) else f'{value:g}')}</span>"
        for name, value in values.items()
    )


def gallery(figures: Iterable[str], *, kind: str = "") -> str:
    return f'<div class="bf-gallery {kind}">{"".join(figures)}</div>'


def swatch(colour: str, name: str) -> str:
    return f'<span class="bf-key"><i style="background:{colour}"></i>{escape(name)}</span>'
