"""The main window: assembling its parts, its title, and closing it."""

from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import override

from PySide6.QtCore import QSize, Qt, QTimer, QUrl
from PySide6.QtGui import QCloseEvent, QDesktopServices, QDragEnterEvent, QDropEvent
from PySide6.QtWidgets import QMainWindow, QStackedWidget, QWidget

from app.actions import table
from app.actions.menus import Menus
from app.controllers.context import AppContext
from app.dialogs.help import show_about, show_keys
from app.jobs.debounced_job import DebouncedJob
from app.jobs.queue import WRITE_FILE, JobQueue
from app.panels.sidebar import Sidebar, Tab
from app.panels.welcome_page import WelcomePage
from app.panels.workflow_toolbar import Step, WorkflowToolbar
from app.system.desktop_entry import can_install_desktop_entry, install_desktop_entry
from app.system.log import get_log_path
from app.views.longitudinal_view import LongitudinalView
from app.views.map_view import MapView
from app.views.scene_view import SceneView
from app.views.section_views import PolarView, SectionView
from app.views.stack_view import StackView
from app.windows.batch_window import BatchWindow
from app.windows.dock_layout import DockLayout
from app.windows.manual_window import ManualWindow
from app.worker.process import Worker

_CLOSE_RETRY_MS = 50


class MainWindow(QMainWindow):
    def __init__(self, worker: Worker | None = None) -> None:
        """The window stops `worker` when it closes. By default it has one of its own."""
        super().__init__()
        self.context = context = AppContext(self, worker or Worker())
        self._is_close_confirmed = False
        self._had_segments = False
        self._is_stack_view_maximized = False
        self._close_timer = QTimer(self, singleShot=True, interval=_CLOSE_RETRY_MS)
        self._close_timer.timeout.connect(self.close)

        self.menus = Menus(
            self.menuBar(), context, self._create_action_handlers(), lambda: self.sidebar.commit_fields()
        )
        self.menus.get_action(table.INSTALL_DESKTOP_ENTRY).setVisible(can_install_desktop_entry())
        self.toolbar = WorkflowToolbar(context)
        self.addToolBar(self.toolbar)
        self.welcome_page = WelcomePage(context, self.menus)
        self.sidebar = Sidebar(context, self.menus)
        self._create_views()
        self._pages = QStackedWidget()
        self._pages.addWidget(self.welcome_page)
        self._pages.addWidget(self.dock_layout)
        self.setCentralWidget(self._pages)
        self.resize(self.screen().availableSize().boundedTo(QSize(1500, 900)) * 0.96)
        self.restoreGeometry(context.preferences.get_layout("window"))
        self.setAcceptDrops(True)

        self.toolbar.step_clicked.connect(self._on_step_clicked)
        context.notifier.status_message.connect(self.statusBar().showMessage)
        context.jobs.busy_changed.connect(self._refresh)
        context.state.state_changed.connect(self._refresh)
        QTimer.singleShot(0, self, self._preload_views)
        self._refresh()

    @property
    def is_busy(self) -> bool:
        """Whether any job is running or requested, or a view awaits drawing."""
        return (
            any(jobs.is_busy for jobs in self.findChildren(JobQueue))
            or any(job.is_busy for job in self.findChildren(DebouncedJob))
            or self.context.display.redraw_scheduler.is_busy
            or self.scene_view.canvas.is_busy
        )

    @cached_property
    def batch_window(self) -> BatchWindow:
        return BatchWindow(self, self.context)

    @cached_property
    def manual_window(self) -> ManualWindow:
        return ManualWindow(self)

    def _create_action_handlers(self) -> dict[table.Action, Callable[[], object]]:
        return {
            table.CROP: lambda: self.context.stack.crop(self.stack_view.get_visible_region()),
            table.PREVIEW_DIFFUSION: self._preview_diffusion,
            table.SHOW_BATCH: lambda: _show_window(self.batch_window),
            table.SHOW_MANUAL: lambda: _show_window(self.manual_window),
            table.SHOW_KEYS: lambda: show_keys(self),
            table.SHOW_ABOUT: lambda: show_about(self),
            table.SHOW_LOG: lambda: QDesktopServices.openUrl(QUrl.fromLocalFile(get_log_path())),
            table.INSTALL_DESKTOP_ENTRY: self._install_desktop_entry,
            table.QUIT: self.close,
        }

    def _create_views(self) -> None:
        context = self.context
        self.stack_view = StackView(context)
        self.scene_view = SceneView(context)
        self.section_view = SectionView(context)
        self.polar_view = PolarView(context)
        self.longitudinal_view = LongitudinalView(context)
        self.map_view = MapView(context)
        image_views = (self.scene_view, self.section_view, self.polar_view, self.longitudinal_view)
        for view in image_views:
            self.stack_view.levels_changed.connect(view.set_levels)
        self.dock_layout = DockLayout(self.sidebar, (self.stack_view, *image_views, self.map_view), context.preferences)
        self.dock_layout.populate_menu(self.menus.get_menu(table.VIEW_MENU))

    def _preload_views(self) -> None:
        """Lay out and paint the views once. The first time is slow, and would stall the opening of a stack."""
        if self.context.state.is_open:
            return
        self._pages.setCurrentWidget(self.dock_layout)
        self.dock_layout.grab()
        self._set_stack_view_maximized(True)
        self.dock_layout.grab()
        self._pages.setCurrentWidget(self.welcome_page)

    def _on_step_clicked(self, step: Step) -> None:
        match step:
            case Step.OPEN:
                self.sidebar.show_tab(Tab.SETTINGS)
                self.menus.get_action(table.OPEN).trigger()
            case Step.CALIBRATE:
                self.sidebar.show_tab(Tab.SETTINGS)
                self.sidebar.stack_panel.voxel_size_fields[0].setFocus(Qt.FocusReason.TabFocusReason)
            case Step.FIND:
                self.sidebar.show_tab(Tab.SETTINGS)
                self.menus.get_action(table.FIND).trigger()
            case Step.REVIEW:
                self.sidebar.show_tab(Tab.REVIEW)
                self.menus.get_action(table.NEXT_LOW_CONFIDENCE).trigger()
            case Step.EXPORT:
                self.sidebar.show_tab(Tab.RESULTS)
                button = self.toolbar.buttons[step]
                self.menus.get_menu(table.EXPORT_MENU).popup(button.mapToGlobal(button.rect().bottomLeft()))

    def _preview_diffusion(self) -> None:
        plane = self.stack_view.plane
        self.context.segmentation.preview_diffusion(
            plane.axis, plane.index, lambda pixels: self.stack_view.show_diffusion_preview(plane, pixels)
        )

    def _install_desktop_entry(self) -> None:
        def on_installed(_: None) -> None:
            self.menus.get_action(table.INSTALL_DESKTOP_ENTRY).setVisible(False)
            self.context.notifier.show_status("VesselWall is in the applications menu, and under Open With")

        self.context.jobs.submit(WRITE_FILE, lambda _: install_desktop_entry(), on_installed)

    def _set_stack_view_maximized(self, is_maximized: bool) -> None:
        if is_maximized != self._is_stack_view_maximized:
            self._is_stack_view_maximized = is_maximized
            self.dock_layout.set_maximized_view(self.stack_view if is_maximized else None)

    def _refresh(self) -> None:
        state = self.context.state
        self._refresh_title()
        self._pages.setCurrentWidget(self.dock_layout if state.is_open else self.welcome_page)
        if state.is_open:
            # Without a segment, the other views have nothing to show.
            self._set_stack_view_maximized(
                not (self.context.display.displayed_segment or self.context.segmentation.is_searching)
            )
        has_segments = bool(state.segments)
        if has_segments != self._had_segments:
            self._had_segments = has_segments
            self.sidebar.show_tab(Tab.REVIEW if has_segments else Tab.SETTINGS)
            self.section_view.canvas.setFocus()

    def _refresh_title(self) -> None:
        """Qt replaces [*] by the mark for unsaved changes, and [*][*] by a literal [*]."""
        state = self.context.state
        if state.is_open:
            name = state.file.path.name if state.file else state.stack.name
            self.setWindowTitle(f"{name.replace('[*]', '[*][*]')}[*] – VesselWall")
        else:
            self.setWindowTitle("VesselWall[*]")
        self.setWindowModified(state.is_modified)

    @override
    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        urls = event.mimeData().urls()
        event.setAccepted(len(urls) == 1 and urls[0].isLocalFile() and not self.context.jobs.is_busy)

    @override
    def dropEvent(self, event: QDropEvent) -> None:
        if not self.context.jobs.is_busy:
            self.context.opening.open_path(Path(event.mimeData().urls()[0].toLocalFile()))

    @override
    def closeEvent(self, event: QCloseEvent) -> None:
        context = self.context
        if context.jobs.is_busy or context.batch.aggregation_jobs.is_busy:
            # The job may leave unsaved changes, so the questions are asked only after it has ended.
            event.ignore()
            kind = context.jobs.running_kind
            if kind and not kind.finishes_before_close:
                context.jobs.cancel()
            self._close_timer.start()
            return
        if not self._is_close_confirmed and self._confirm_stopping_background_work():
            context.saving.resolve_unsaved_changes(self._confirm_close)
        event.setAccepted(self._is_close_confirmed)
        if self._is_close_confirmed:
            self._shutdown()

    def _confirm_stopping_background_work(self) -> bool:
        context = self.context
        if context.training.is_active and not context.dialogs.confirm_discard_checkpoint():
            return False
        return not context.batch.is_running or context.dialogs.confirm_stop_batch()

    def _confirm_close(self) -> None:
        """After a save, this is called outside `closeEvent`, so closing has to be tried again."""
        self._is_close_confirmed = True
        self._close_timer.start()

    def _shutdown(self) -> None:
        self._close_timer.stop()
        self.context.preferences.set_layout("window", self.saveGeometry())
        self.dock_layout.save_layout()
        for job in self.findChildren(DebouncedJob):
            job.close()
        self.scene_view.canvas.shutdown()
        self.context.close()


def _show_window(window: QWidget) -> None:
    window.show()
    window.raise_()
