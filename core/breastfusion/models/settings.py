"""A method's settings: changed from the command line, and compared with the full recipe's."""

from collections.abc import Mapping
from dataclasses import Field, field, fields, replace
from typing import Any

from breastfusion.errors import InputError


def setting(default: Any, title: str, *, least: float = 0, only: str | None = None) -> Any:
    """It has an effect on every modality, or `only` on one."""
    return field(default=default, metadata={"title": title, "least": least, "only": only})


def fields_for(settings: Any, modality: str) -> list[Field[Any]]:
    return [each for each in fields(settings) if each.metadata["only"] in (None, modality)]


def changed(settings: Any, changes: Mapping[str, str]) -> Any:
    """With values as a user types them."""
    known = {each.name: each for each in fields(settings)}
    values = {}
    for typed, text in changes.items():
        if (name := typed.replace("-", "_")) not in known:
            has = f"It has {', '.join(known)}." if known else "It has none."
            raise InputError(f"This recipe has no setting {typed}. {has}")
        try:
            values[name] = _parsed(text, known[name].type, known[name].metadata["least"])
        except (ValueError, KeyError) as error:
            raise InputError(
                f"The setting {typed} cannot be {text}. Give a value like "
                f"{_shown(getattr(settings, name))}."
            ) from error
    return replace(settings, **values)


def differences(settings: Any, full: Any, modality: str) -> list[str]:
    return [
        f"{each.metadata['title']}: {_shown(ours)} here, {_shown(theirs)} in the full recipe."
        for each in fields_for(settings, modality)
        if (ours := getattr(settings, each.name)) != (theirs := getattr(full, each.name))
    ]


def _parsed(text: str, kind: Any, least: float) -> Any:
    if kind is bool:
        return {"yes": True, "true": True, "no": False, "false": False}[text.lower()]
    value = kind(text)
    if kind is not str and not least <= value < float("inf"):
        raise ValueError(text)
    return value


def _shown(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return f"{value:g}" if isinstance(value, float) else str(value)
