"""The stack's size and calibration, and the draft's channels."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFormLayout, QGroupBox, QLabel, QListWidget, QListWidgetItem, QPushButton, QSizePolicy

from app.controllers.context import AppContext
from app.widgets.controls import create_combo_box, set_tooltip
from app.widgets.number_field import NumberField
from core.domain.channels import ChannelSelection
from core.domain.stack import Stack
from core.utils.errors import InputError

_MAX_VISIBLE_CHANNEL_COUNT = 5


class StackPanel(QGroupBox):
    def __init__(self, context: AppContext) -> None:
        super().__init__("Stack")
        self._context = context
        self._state = context.state
        self._shape_label = QLabel()
        self.channel_list = set_tooltip(QListWidget(), "The walls are found on the sum of the ticked channels.")
        self.channel_list.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.outer_channel_box = create_combo_box("If another stain shows the outer border, choose its channel.")
        self.voxel_size_fields = [
            NumberField("unknown", f"The distance between voxels along {axis}.") for axis in "zyx"
        ]
        self.z_factor_field = NumberField(
            "1", "Multiplies the z step. For an air objective over saline it is 1.33 or more."
        )
        self.medium_button = set_tooltip(QPushButton("Choose…"), "What the specimen lay in. It sets the z factor.")
        self._calibration_fields = (*self.voxel_size_fields, self.z_factor_field)
        self.calibration_label = QLabel(wordWrap=True, textFormat=Qt.TextFormat.PlainText)

        self._form = QFormLayout(self)
        self._form.addRow("Voxels (z, y, x)", self._shape_label)
        self._form.addRow("Channels", self.channel_list)
        self._form.addRow("Outer border on", self.outer_channel_box)
        for axis, field in zip("zyx", self.voxel_size_fields, strict=True):
            self._form.addRow(f"Voxel {axis} (µm)", field)
        self._form.addRow("Sample medium", self.medium_button)
        self._form.addRow("z factor", self.z_factor_field)
        self._form.addRow(self.calibration_label)

        for field in self._calibration_fields:
            field.editingFinished.connect(self.commit)
        # Committing refills the list, which must not happen while the list is handling the click.
        self.channel_list.itemChanged.connect(self._commit_channels, Qt.ConnectionType.QueuedConnection)
        self.medium_button.clicked.connect(self._choose_medium)
        self.outer_channel_box.activated.connect(self._commit_channels)
        self._state.opened.connect(self._refresh)
        self._state.image_changed.connect(self._refresh)

    def commit(self) -> bool:
        """Apply an edited calibration. If it is invalid, report that, restore the fields and return False."""
        if not any(field.isModified() for field in self._calibration_fields):
            return True
        try:
            z, y, x = (field.get_value() for field in self.voxel_size_fields)
            z_factor = self.z_factor_field.get_value()
            self._context.stack.set_calibration((z, y, x), z_factor)
        except InputError as error:
            self._refresh()
            self._context.notifier.show_error(error)
            return False
        return True

    def _choose_medium(self) -> None:
        if self.commit() and (z_factor := self._context.dialogs.choose_z_factor(self._state.stack)):
            self._context.stack.set_calibration(self._state.stack.voxel_size_um, z_factor)

    def _commit_channels(self) -> None:
        inner = tuple(
            channel
            for channel in range(self.channel_list.count())
            if self.channel_list.item(channel).checkState() == Qt.CheckState.Checked
        )
        # The first entry stands for the inner border's channels.
        outer_index = self.outer_channel_box.currentIndex()
        outer = (outer_index - 1,) if outer_index else ()
        if inner:
            self._state.set_channels(ChannelSelection(inner, outer))
        else:
            self._refresh()

    def _refresh(self) -> None:
        if not self._state.is_open:
            return
        stack = self._state.stack
        self._shape_label.setText(" × ".join(map(str, stack.shape_zyx)))
        self._refresh_channels(stack, self._state.draft.channels)
        for field, size_um in zip(self.voxel_size_fields, stack.voxel_size_um, strict=True):
            field.set_value(size_um)
        self.z_factor_field.set_value(stack.z_factor)
        self.z_factor_field.setPlaceholderText("unknown" if stack.needs_z_factor else "1")
        self._form.setRowVisible(self.medium_button, bool(stack.immersion_index) and stack.shape_zyx[0] > 1)
        self.calibration_label.setText(self._describe_calibration(stack))

    def _describe_calibration(self, stack: Stack) -> str:
        if self._state.spacing_um:
            return f"Voxel size from {stack.voxel_size_source}."
        if stack.voxel_size_um[0] is None and (step_um := stack.suggested_z_step_um):
            return f"Enter the z step to find the walls. It is probably {step_um:g} µm, which this format omits."
        if stack.needs_z_factor and all(stack.voxel_size_um):
            return "Choose the sample's medium to find the walls, as the objective is not a water lens."
        return "Enter the voxel size to find the walls."

    def _refresh_channels(self, stack: Stack, channels: ChannelSelection) -> None:
        labels = [stack.get_channel_label(channel) for channel in range(len(stack.image))]
        self.channel_list.clear()
        for channel, label in enumerate(labels):
            item = QListWidgetItem(label)
            item.setCheckState(Qt.CheckState.Checked if channel in channels.inner else Qt.CheckState.Unchecked)
            self.channel_list.addItem(item)
        row_count = min(len(labels), _MAX_VISIBLE_CHANNEL_COUNT)
        self.channel_list.setFixedHeight(row_count * self.channel_list.sizeHintForRow(0) + 6)
        self.outer_channel_box.clear()
        self.outer_channel_box.addItems(["the same", *labels])
        self.outer_channel_box.setCurrentIndex(channels.outer[0] + 1 if channels.outer else 0)
        for widget in (self.channel_list, self.outer_channel_box):
            self._form.setRowVisible(widget, len(labels) > 1)
