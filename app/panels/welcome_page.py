"""The page that the window shows until a stack is open."""

from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtGui import QIcon
from PySide6.QtWidgets import QFrame, QLabel, QListWidget, QListWidgetItem, QVBoxLayout, QWidget

from app.actions import table
from app.actions.menus import Menus
from app.controllers.context import AppContext
from app.widgets.controls import create_action_button, create_row, set_tooltip
from app.widgets.job_progress import JobProgress
from resources import RESOURCE_DIRECTORY

_CENTER = Qt.AlignmentFlag.AlignCenter
_MIN_WIDTH_PX = 560
_TITLE_HTML = "<h1>VesselWall</h1><p>Finds the inner and outer wall of a vessel in a confocal stack.</p>"
_FORMATS_TEXT = "TIFF, CZI, LIF, ND2, OIB, OIR, Imaris, OME-Zarr or a folder of slices"


class WelcomePage(QWidget):
    def __init__(self, context: AppContext, menus: Menus) -> None:
        super().__init__()
        self._context = context
        self.open_button = create_action_button(menus.get_action(table.OPEN), "Open…")
        self.demo_button = create_action_button(menus.get_action(table.OPEN_DEMO), "Try a synthetic demo")
        for button in (self.open_button, self.demo_button):
            button.setMinimumHeight(34)
        manual_button = create_action_button(menus.get_action(table.SHOW_MANUAL), "Manual and tutorial")
        self.desktop_button = create_action_button(
            menus.get_action(table.INSTALL_DESKTOP_ENTRY), "Add to the applications menu"
        )
        help_row = QWidget()
        help_row.setLayout(create_row(manual_button, self.desktop_button))
        logo = QLabel(alignment=_CENTER)
        logo.setPixmap(QIcon(str(RESOURCE_DIRECTORY / "icon.svg")).pixmap(64, 64))
        self._recent_heading = QLabel("<b>Recent projects</b>")
        self.recent_list = set_tooltip(QListWidget(), "Click a project to open it.")
        self.recent_list.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.recent_list.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)

        layout = QVBoxLayout(self)
        layout.addStretch()
        for widget in (
            logo,
            QLabel(_TITLE_HTML, alignment=_CENTER),
            self._create_drop_zone(),
            help_row,
            JobProgress(context.jobs),
            self._recent_heading,
            self.recent_list,
        ):
            widget.setMinimumWidth(_MIN_WIDTH_PX)
            layout.addWidget(widget, alignment=Qt.AlignmentFlag.AlignHCenter)
            layout.addSpacing(6)
        layout.addStretch()

        self.recent_list.itemClicked.connect(self._open_recent_project)
        self.recent_list.itemActivated.connect(self._open_recent_project)
        context.preferences.changed.connect(self._refresh_recent_projects)
        self._refresh_recent_projects()

    def _create_drop_zone(self) -> QFrame:
        zone = QFrame()
        zone.setObjectName("zone")
        zone.setStyleSheet("#zone {border: 2px dashed palette(highlight); border-radius: 10px}")
        layout = QVBoxLayout(zone)
        layout.setContentsMargins(60, 28, 60, 28)
        layout.setSpacing(12)
        layout.addWidget(QLabel("<h3>Drop a stack or a project here</h3>", alignment=_CENTER))
        layout.addWidget(QLabel(_FORMATS_TEXT, alignment=_CENTER))
        layout.addLayout(create_row(self.open_button, self.demo_button))
        return zone

    def _open_recent_project(self, item: QListWidgetItem) -> None:
        if not self._context.jobs.is_busy:
            self._context.opening.open_path(Path(item.data(Qt.ItemDataRole.UserRole)))

    def _refresh_recent_projects(self) -> None:
        paths = self._context.preferences.recent_projects
        self.recent_list.clear()
        for path in paths:
            item = QListWidgetItem(f"{path.name}   –   {path.parent}", self.recent_list)
            item.setData(Qt.ItemDataRole.UserRole, str(path))
        self.recent_list.setFixedHeight(max(0, len(paths) * self.recent_list.sizeHintForRow(0)) + 6)
        self._recent_heading.setVisible(bool(paths))
        self.recent_list.setVisible(bool(paths))
