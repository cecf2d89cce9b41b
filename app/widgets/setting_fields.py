"""The input field for each kind of setting."""

from typing import Any

from PySide6.QtWidgets import QComboBox, QLineEdit, QSizePolicy

from app.widgets.number_field import NumberField
from core.domain.enums import Appearance
from core.domain.settings import SettingSpec, parse_triple
from core.utils.arrays import Triple

type SettingField = ChoiceField | NumberField | VoxelField


class ChoiceField(QComboBox):
    def __init__(self, spec: SettingSpec) -> None:
        super().__init__()
        self._values: list[Any] = list(spec.choices)
        if spec.default is None:
            self._values.insert(0, None)
        self.addItems([_format_choice(value) for value in self._values])
        self.setToolTip(spec.help)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)

    def get_value(self) -> str | int | None:
        return self._values[self.currentIndex()]

    def set_value(self, value: str | int | None) -> None:
        self.setCurrentIndex(self._values.index(value))


class VoxelField(QLineEdit):
    def __init__(self, spec: SettingSpec) -> None:
        super().__init__(placeholderText="automatic", clearButtonEnabled=True)
        self.setToolTip(f"{spec.help} Type Z,Y,X, or click in the Stack view.")

    def get_value(self) -> Triple | None:
        return parse_triple(self.text()) if self.text().strip() else None

    def set_value(self, value: Triple | None) -> None:
        self.setText(", ".join(f"{index:g}" for index in value or ()))


def create_setting_field(spec: SettingSpec) -> SettingField:
    if spec.choices:
        return ChoiceField(spec)
    if not spec.range:
        return VoxelField(spec)
    placeholder = f"automatic ({spec.default:g})" if spec.default else "automatic"
    field = NumberField(placeholder, spec.help, is_integer=spec.is_integer)
    field.setClearButtonEnabled(True)
    return field


def _format_choice(value: str | int | None) -> str:
    if isinstance(value, Appearance):
        return value.label
    return "automatic" if value is None else str(value)
