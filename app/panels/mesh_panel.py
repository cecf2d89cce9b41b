"""The selected segment's direction of flow, and the options for exported meshes."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QCheckBox, QFormLayout, QGroupBox

from app.actions import table
from app.actions.menus import Menus
from app.controllers.context import AppContext
from app.widgets.controls import create_action_button, create_combo_box, create_row, set_tooltip
from app.widgets.number_field import NumberField
from core.export.mesh_options import UM_PER_UNIT, MeshOptions

_FLOW_LABELS = {0: "not set", 1: "from the first section", -1: "from the last section"}
"""By `VesselSegment.flow_direction`."""


class MeshPanel(QGroupBox):
    def __init__(self, context: AppContext, menus: Menus) -> None:
        super().__init__("Meshes")
        self._context = context
        self.flow_box = create_combo_box("It makes the ends the inlet and the outlet, and shows as an arrow.")
        for direction, label in _FLOW_LABELS.items():
            self.flow_box.addItem(label, direction)
        self.unit_box = create_combo_box("The unit of the meshes' coordinates.")
        for unit in UM_PER_UNIT:
            self.unit_box.addItem(unit.replace("u", "µ"), unit)
        self.edge_field = NumberField("automatic", "The triangles' size. Automatic is a tenth of the radius.")
        self.extension_field = NumberField("none", "Straight, round pieces at both ends, in inner diameters.")
        self.ascii_box = set_tooltip(QCheckBox("STL as text, with named patches"), "As OpenFOAM reads it.")
        self.centerline_box = set_tooltip(QCheckBox("Add the centreline"), "With its radii, as CSV and VTP.")
        stl_button = create_action_button(menus.get_action(table.EXPORTS["stl"]), "STL…")
        vtp_button = create_action_button(menus.get_action(table.EXPORTS["vtp"]), "VTP…")

        form = QFormLayout(self)
        form.setLabelAlignment(Qt.AlignmentFlag.AlignLeft)
        form.addRow("Flow", self.flow_box)
        form.addRow("Unit", self.unit_box)
        form.addRow("Edge (µm)", self.edge_field)
        form.addRow("Extensions", self.extension_field)
        form.addRow(self.ascii_box)
        form.addRow(self.centerline_box)
        form.addRow(create_row(stl_button, vtp_button))

        self.flow_box.activated.connect(lambda index: context.intervals.set_flow(self.flow_box.itemData(index)))
        context.export.read_mesh_options = self.read_options
        context.state.state_changed.connect(self._refresh_flow)

    def read_options(self) -> MeshOptions:
        """Raise `InputError` if a field is invalid."""
        return MeshOptions(
            unit=self.unit_box.currentData(),
            edge_um=self.edge_field.get_value(),
            extension_diameters=self.extension_field.get_value() or 0,
            ascii=self.ascii_box.isChecked(),
            include_centerline=self.centerline_box.isChecked(),
        )

    def _refresh_flow(self) -> None:
        segment = self._context.state.selected_segment
        self.flow_box.setCurrentIndex(self.flow_box.findData(segment.flow_direction if segment else 0))
        self.flow_box.setEnabled(segment is not None and len(segment) > 1)
