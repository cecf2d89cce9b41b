"""The flags that are generated from `SETTING_SPECS`, and the function that reads them."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from app.cli.flags import get_setting_flag
from app.cli.value_types import parse_triple_argument
from core.domain.methods import METHODS
from core.domain.settings import SETTING_SPECS, Settings, SettingSpec

_DEFAULT_SETTINGS = Settings()


def add_setting_arguments(parser: ArgumentParser, specs: Iterable[SettingSpec]) -> None:
    """Add a flag for each of `specs`. Its value is None unless it is given."""
    for spec in specs:
        parser.add_argument(get_setting_flag(spec), dest=spec.name, help=_format_help(spec), **_get_value_options(spec))


def add_search_arguments(parser: ArgumentParser) -> None:
    """Add the settings that affect a search, and the checkpoint."""
    add_setting_arguments(parser, [spec for spec in SETTING_SPECS if spec.affects_search])
    parser.add_argument("--model", type=Path, metavar="FILE", help="a model to use instead of the bundled one")


def build_settings(arguments: Namespace, defaults: Settings = _DEFAULT_SETTINGS) -> Settings:
    """Return `defaults` with the settings that `arguments` gives."""
    values = {spec.name: getattr(arguments, spec.name, None) for spec in SETTING_SPECS}
    given_values: dict[str, Any] = {name: value for name, value in values.items() if value is not None}
    return replace(defaults, **given_values)


def _get_value_options(spec: SettingSpec) -> dict[str, Any]:
    """Return the keyword arguments of `add_argument` that parse the value of a setting."""
    if spec.choices and isinstance(spec.choices[0], int):
        return {"type": int, "choices": spec.choices}
    if spec.choices:
        return {"type": str, "choices": [str(choice) for choice in spec.choices]}
    if spec.range:
        return {"type": int if spec.is_integer else float, "metavar": "N"}
    return {"type": parse_triple_argument, "metavar": "Z,Y,X"}


def _format_help(spec: SettingSpec) -> str:
    notes = []
    if spec.unit:
        notes.append(f"in {spec.unit}")
    notes.append(f"default: {spec.default or 'automatic'}")
    if spec.method_names != tuple(METHODS):
        notes.append(f"for {', '.join(spec.method_names)}")
    return f"{spec.help} ({'; '.join(notes)})"
