"""The dialog that selects the series, the time point and the region to read from a file."""

from dataclasses import replace

import numpy as np
from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QIcon, QImage, QPixmap
from PySide6.QtWidgets import (
    QDialog,
    QDialogButtonBox,
    QFormLayout,
    QHBoxLayout,
    QLabel,
    QListWidget,
    QListWidgetItem,
    QSpinBox,
    QWidget,
)

from core.domain.stack import StackSource
from core.io.stack_file import StackInfo
from core.utils.arrays import Pixels
from core.utils.errors import InputError

type SeriesEntry = tuple[StackInfo, Pixels] | InputError
"""A series' metadata and a (row, column) preview plane, or the error that makes the series unreadable."""

_THUMBNAIL_SIZE_PX = 72
_THUMBNAIL_PERCENTILES = (0.5, 99.8)
"""The intensities that map to black and to white."""


class SeriesDialog(QDialog):
    """Lists the series of a file. After the dialog is accepted, `get_source` returns the selection."""

    def __init__(self, parent: QWidget, source: StackSource, entries: list[SeriesEntry]) -> None:
        """`entries` has one element per series of `source`, of which at least one must be readable."""
        super().__init__(parent)
        self.setWindowTitle(f"Open {source.path.name}")
        self._source = source
        self._entries = entries

        self.series_list = QListWidget()
        self.series_list.setIconSize(QSize(_THUMBNAIL_SIZE_PX, _THUMBNAIL_SIZE_PX))
        self.series_list.setWordWrap(True)
        self.series_list.setMinimumSize(480, 240)
        for series_number, entry in enumerate(entries, 1):
            self.series_list.addItem(_create_list_item(series_number, entry))
        self.time_spin_box = QSpinBox(minimum=1)
        self._size_label = QLabel()
        buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Open | QDialogButtonBox.StandardButton.Cancel)
        self._open_button = buttons.button(QDialogButtonBox.StandardButton.Open)

        self._form = QFormLayout(self)
        self._form.addRow(self.series_list)
        self._form.addRow("Time point", self.time_spin_box)
        self.region_spin_boxes = [self._add_range_row(axis_name) for axis_name in "zyx"]
        """For each of z, y and x, the spin boxes of the first and the last voxel index, both inclusive."""
        self._form.addRow("To read", self._size_label)
        self._form.addRow(buttons)

        buttons.accepted.connect(self.accept)
        buttons.rejected.connect(self.reject)
        self.series_list.itemDoubleClicked.connect(self._open_button.click)
        self.series_list.currentRowChanged.connect(self._on_series_changed)
        readable_rows = [row for row, entry in enumerate(entries) if not isinstance(entry, InputError)]
        self.series_list.setCurrentRow(readable_rows[0])

    def _add_range_row(self, axis_name: str) -> tuple[QSpinBox, QSpinBox]:
        spin_boxes = (QSpinBox(prefix="from "), QSpinBox(prefix="to "))
        row = QHBoxLayout()
        self._form.addRow(f"Voxels along {axis_name}", row)
        for spin_box in spin_boxes:
            row.addWidget(spin_box)
            spin_box.setToolTip("Only this region is read. Voxels count from 0.")
            spin_box.valueChanged.connect(self._on_region_changed)
        return spin_boxes

    @property
    def _selected_info(self) -> StackInfo:
        entry = self._entries[self.series_list.currentRow()]
        assert not isinstance(entry, InputError)
        info, _ = entry
        return info

    def get_source(self) -> StackSource:
        """Return the source with the selected series, time point and region. The region of a whole series is None."""
        region = tuple((first.value(), last.value() + 1) for first, last in self.region_spin_boxes)
        full_region = tuple((0, size) for size in self._selected_info.shape_zyx)
        return replace(
            self._source,
            series=self.series_list.currentRow() + 1,
            time=self.time_spin_box.value(),
            region=None if region == full_region else region,
        )

    def _on_series_changed(self) -> None:
        info = self._selected_info
        self.time_spin_box.setMaximum(info.timepoint_count)
        self.time_spin_box.setSuffix(f" of {info.timepoint_count}")
        self._form.setRowVisible(self.time_spin_box, info.timepoint_count > 1)
        for (first, last), size in zip(self.region_spin_boxes, info.shape_zyx, strict=True):
            first.setMaximum(size - 1)
            first.setValue(0)
            last.setMaximum(size - 1)
            last.setValue(size - 1)
        self._on_region_changed()

    def _on_region_changed(self) -> None:
        info = self._selected_info
        region_shape = [max(0, last.value() + 1 - first.value()) for first, last in self.region_spin_boxes]
        selected_fraction = np.divide(region_shape, info.shape_zyx).prod()
        self._size_label.setText(f"{info.byte_count * selected_fraction / 1e6:,.1f} MB")
        self._open_button.setEnabled(all(region_shape))


def _create_list_item(series_number: int, entry: SeriesEntry) -> QListWidgetItem:
    if isinstance(entry, InputError):
        item = QListWidgetItem(f"{series_number}. {entry}")
        item.setFlags(Qt.ItemFlag.NoItemFlags)
        return item
    info, preview_plane = entry
    text = f"{series_number}. {info.name}\n{_format_dimensions(info)}"
    return QListWidgetItem(_create_thumbnail(preview_plane), text)


def _format_dimensions(info: StackInfo) -> str:
    parts = [f"{' × '.join(map(str, info.shape_zyx))} voxels (z, y, x)"]
    if info.channel_count > 1:
        parts.append(f"{info.channel_count} channels")
    if info.timepoint_count > 1:
        parts.append(f"{info.timepoint_count} time points")
    return ", ".join(parts)


def _create_thumbnail(plane: Pixels) -> QIcon:
    levels = np.percentile(plane, _THUMBNAIL_PERCENTILES)
    gray = np.ascontiguousarray(np.interp(plane, levels, [0, 255]), np.uint8)
    row_count, column_count = gray.shape
    image = QImage(gray.data, column_count, row_count, column_count, QImage.Format.Format_Grayscale8)
    thumbnail = image.scaled(_THUMBNAIL_SIZE_PX, _THUMBNAIL_SIZE_PX, Qt.AspectRatioMode.KeepAspectRatio)
    return QIcon(QPixmap.fromImage(thumbnail))
