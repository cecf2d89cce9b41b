"""The form for the draft's settings and model, generated from `SETTING_SPECS`."""

from dataclasses import replace
from typing import Any

from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import QFormLayout, QGroupBox, QPushButton, QToolButton

from app.controllers.context import AppContext
from app.widgets.controls import create_combo_box, create_row, set_tooltip
from app.widgets.setting_fields import ChoiceField, SettingField, create_setting_field
from core.domain.methods import Method
from core.domain.settings import SETTING_SPECS, Settings, SettingSpec
from core.utils.errors import InputError


class SettingsPanel(QGroupBox):
    def __init__(self, context: AppContext) -> None:
        super().__init__("Walls")
        self._context = context
        self._state = context.state
        self._preferences = context.preferences
        self.fields: dict[str, SettingField] = {}
        """By `SettingSpec.name`."""
        self.checkpoint_box = create_combo_box(
            "What the borders are recognised with. Train or open others in the Model menu."
        )
        self.preset_box = create_combo_box("Settings that you have saved.")
        self.preset_box.setPlaceholderText("none")
        self.advanced_button = set_tooltip(QToolButton(autoRaise=True), "The method, and the papers' settings.")
        self.advanced_button.setCheckable(True)
        self.advanced_button.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        self.save_button = set_tooltip(QPushButton("Save…"), "Keep these settings as a preset, without the seed.")
        self.delete_button = set_tooltip(QPushButton("Delete"), "Remove this preset.")
        self.reset_button = set_tooltip(QPushButton("Reset"), "Put every setting back on automatic.")

        self._form = QFormLayout(self)
        self._add_fields([spec for spec in SETTING_SPECS if spec.is_basic])
        self._form.addRow("Model", self.checkpoint_box)
        self._form.addRow("Preset", self.preset_box)
        self._form.addRow(create_row(self.save_button, self.delete_button, self.reset_button))
        self._form.addRow(self.advanced_button)
        self._add_fields([spec for spec in SETTING_SPECS if not spec.is_basic])

        self.checkpoint_box.activated.connect(self._on_checkpoint_activated)
        self.preset_box.textActivated.connect(self._apply_preset)
        self.save_button.clicked.connect(self._save_preset)
        self.delete_button.clicked.connect(lambda: self._preferences.set_preset(self.preset_box.currentText(), None))
        self.reset_button.clicked.connect(lambda: self._state.set_settings(Settings()))
        for signal in (
            self.advanced_button.toggled,
            self._state.opened,
            self._state.settings_changed,
            self._preferences.changed,
            # A model that fails to open must not stay selected.
            context.jobs.failed,
        ):
            signal.connect(self._refresh)
        self._refresh()
        # The status bar is connected only after the panels are built.
        QTimer.singleShot(0, self, self._report_invalid_presets)

    def commit(self) -> bool:
        """Copy the fields to the draft. If they are invalid, report that, restore them and return False."""
        try:
            self._state.set_settings(self._read_settings())
        except InputError as error:
            self._refresh()
            self._context.notifier.show_error(error)
            return False
        return True

    def _read_settings(self) -> Settings:
        values: dict[str, Any] = {name: field.get_value() for name, field in self.fields.items()}
        values = {name: value for name, value in values.items() if value is not None}
        # The other fields still hold the settings of the draft's method.
        chosen_method = values.pop("method")
        return Settings(method=self._state.draft.settings.method, **values).with_method(chosen_method)

    def _add_fields(self, specs: list[SettingSpec]) -> None:
        for spec in specs:
            field = create_setting_field(spec)
            edited = field.activated if isinstance(field, ChoiceField) else field.editingFinished
            edited.connect(self.commit)
            self.fields[spec.name] = field
            self._form.addRow(f"{spec.label} ({spec.unit})" if spec.unit else spec.label, field)

    def _on_checkpoint_activated(self, index: int) -> None:
        if index == 0:
            self._state.set_checkpoint(None)
        elif path := self._preferences.checkpoint_paths.get(self.checkpoint_box.itemText(index)):
            self._context.checkpoints.open_path(path)

    def _apply_preset(self, name: str) -> None:
        try:
            preset = self._preferences.get_preset(name)
        except InputError as error:
            # It stays selected, so that it can be deleted.
            self.delete_button.setEnabled(True)
            self._context.notifier.show_error(error)
            return
        self._state.set_settings(replace(preset, seed_zyx=self._state.draft.settings.seed_zyx))

    def _report_invalid_presets(self) -> None:
        for name in self._preferences.preset_names:
            try:
                self._preferences.get_preset(name)
            except InputError as error:
                self._context.notifier.show_status(str(error))

    def _save_preset(self) -> None:
        if not self.commit():
            return
        suggestion = self.preset_box.currentText() or "My settings"
        if name := self._context.dialogs.prompt_name("A name for these settings:", suggestion):
            self._preferences.set_preset(name, self._state.draft.settings)

    def _refresh(self) -> None:
        self._refresh_fields()
        self._refresh_presets()
        self._refresh_checkpoints()

    def _refresh_fields(self) -> None:
        settings = self._state.draft.settings
        is_expanded = self.advanced_button.isChecked()
        has_advanced_changes = False
        for spec in SETTING_SPECS:
            field = self.fields[spec.name]
            value = getattr(settings, spec.name)
            is_default = value == spec.default
            # A text field shows its default as its placeholder.
            shown_value: Any = None if is_default and not spec.choices else value
            field.set_value(shown_value)
            self._form.setRowVisible(field, settings.method in spec.method_names and (spec.is_basic or is_expanded))
            has_advanced_changes |= not (is_default or spec.is_basic)
        self.advanced_button.setArrowType(Qt.ArrowType.DownArrow if is_expanded else Qt.ArrowType.RightArrow)
        self.advanced_button.setText("Advanced (changed)" if has_advanced_changes else "Advanced")

    def _refresh_presets(self) -> None:
        presets = self._preferences.presets
        settings = replace(self._state.draft.settings, seed_zyx=None)
        names = self._preferences.preset_names
        matching_indices = (index for index, name in enumerate(names) if presets.get(name) == settings)
        self.preset_box.clear()
        self.preset_box.addItems(names)
        self.preset_box.setCurrentIndex(next(matching_indices, -1))
        self.delete_button.setEnabled(self.preset_box.currentIndex() >= 0)

    def _refresh_checkpoints(self) -> None:
        draft = self._state.draft
        checkpoint = draft.custom_checkpoint
        names = [checkpoint.name] if checkpoint else []
        names += self._preferences.checkpoint_paths
        self.checkpoint_box.clear()
        self.checkpoint_box.addItem(_describe_default_checkpoint(draft.settings.method_spec))
        self.checkpoint_box.addItems(list(dict.fromkeys(names)))
        self.checkpoint_box.setCurrentIndex(1 if checkpoint else 0)


def _describe_default_checkpoint(method: Method) -> str:
    if method.bundled_checkpoint:
        return "bundled"
    return "none yet" if method.trainer else "none needed"
