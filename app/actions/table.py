"""Every action of the window, and the menus that list them. A new action is one entry here, and its place in a menu."""

from collections.abc import Callable
from dataclasses import dataclass

from PySide6.QtGui import QKeySequence

from app.actions import conditions
from app.controllers.context import AppContext
from core.domain.enums import SectionFlag
from core.export.registry import EXPORT_FORMATS, ExportFormat

_Key = QKeySequence.StandardKey


@dataclass(frozen=True, eq=False)
class Action:
    text: str
    tooltip: str
    run: Callable[[AppContext], object] | None
    """None if the action concerns widgets, so that the main window supplies its handler."""
    is_enabled: Callable[[AppContext], bool] = lambda _: True
    shortcuts: QKeySequence.StandardKey | str = ""
    """A string holds key sequences, separated by spaces."""
    is_checked: Callable[[AppContext], bool] | None = None
    get_text_suffix: Callable[[AppContext], str] | None = None


@dataclass(frozen=True, eq=False)
class Menu:
    title: str
    entries: tuple[Action | Menu | None, ...] = ()
    """None is a separator."""


def _create_export_action(export_format: ExportFormat) -> Action:
    title = export_format.title
    help_text = export_format.help
    return Action(
        f"{title[0].upper()}{title[1:]}…",
        f"{help_text[0].upper()}{help_text[1:]}.",
        lambda context: context.export.export(export_format),
        conditions.can_edit_segment,
    )


# File
OPEN = Action(
    "&Open…", "Open a stack or a project.", lambda context: context.opening.choose_file(), conditions.is_idle, _Key.Open
)
OPEN_DIRECTORY = Action(
    "Open a &folder…",
    "Open a folder of slices, or OME-Zarr.",
    lambda context: context.opening.choose_directory(),
    conditions.is_idle,
)
OPEN_DEMO = Action(
    "Open the &demo",
    "Make a synthetic vessel, and find its walls.",
    lambda context: context.opening.open_demo(),
    conditions.is_idle,
)
CROP = Action(
    "&Crop to the view", "Keep only what the Stack view shows, through all planes.", None, conditions.can_crop
)
SAVE = Action(
    "&Save",
    "Save the image, the walls and your edits as a project.",
    lambda context: context.saving.save(),
    conditions.can_edit_project,
    _Key.Save,
)
SAVE_AS = Action(
    "Save &as…",
    "Save under another name.",
    lambda context: context.saving.save_as(),
    conditions.can_edit_project,
    "Ctrl+Shift+S",
)
EXPORTS = {name: _create_export_action(export_format) for name, export_format in EXPORT_FORMATS.items()}
SHOW_BATCH = Action("&Batch…", "Queue many stacks, or a time or pressure series.", None, shortcuts="Ctrl+B")
QUIT = Action("&Quit", "Close the window.", None, shortcuts="Ctrl+Q")

# Edit
UNDO = Action(
    "&Undo",
    "Take back the last change.",
    lambda context: context.state.undo_stack.undo(),
    conditions.can_undo,
    _Key.Undo,
    get_text_suffix=lambda context: context.state.undo_stack.undoText(),
)
REDO = Action(
    "&Redo",
    "Make it again.",
    lambda context: context.state.undo_stack.redo(),
    conditions.can_redo,
    _Key.Redo,
    get_text_suffix=lambda context: context.state.undo_stack.redoText(),
)

# Walls
FIND = Action(
    "&Find walls",
    "Find the inner and outer wall. Your edits are kept.",
    lambda context: context.segmentation.find_segment(),
    conditions.can_edit_project,
    "Ctrl+R",
)
FIND_WITHOUT_CONSTRAINTS = Action(
    "Find them without the &pins",
    "Drop this vessel's pins.",
    lambda context: context.segmentation.find_without_constraints(),
    conditions.can_drop_constraints,
)
FIND_WITHOUT_CENTERLINE = Action(
    "Find them with the a&utomatic path",
    "Drop your moves and trims of the path.",
    lambda context: context.segmentation.find_without_centerline(),
    conditions.can_drop_centerline,
)
ADD_SEGMENT = Action(
    "&Add the vessel at the seed",
    "Keep this one, and find another.",
    lambda context: context.segmentation.add_segment(),
    conditions.can_edit_segment,
    "Ctrl+Shift+R",
)
REMOVE_SEGMENT = Action(
    "&Remove this vessel",
    "Keep the others.",
    lambda context: context.segmentation.remove_selected_segment(),
    conditions.can_remove_segment,
)
PREVIEW_DIFFUSION = Action(
    "Preview &diffusion on this plane",
    "Show what the papers' filter does to it.",
    None,
    conditions.can_edit_project,
    "Ctrl+D",
)

# Review
PREVIOUS_SECTION = Action(
    "&Previous section",
    "Move along the vessel.",
    lambda context: context.display.set_section(context.display.section - 1),
    conditions.shows_segment,
    ",",
)
NEXT_SECTION = Action(
    "Ne&xt section",
    "Move along the vessel.",
    lambda context: context.display.set_section(context.display.section + 1),
    conditions.shows_segment,
    ".",
)
NEXT_LOW_CONFIDENCE = Action(
    "&Next doubtful section",
    "Go to the worst section of the next doubtful stretch.",
    lambda context: context.editing.show_next_low_confidence_section(),
    conditions.shows_segment,
    "N",
)
EXTEND_SELECTION_BACKWARD = Action(
    "Mark one more &before",
    "Extend what Accept and Exclude apply to.",
    lambda context: context.display.extend_selection_backward(),
    conditions.shows_segment,
    "[",
)
EXTEND_SELECTION_FORWARD = Action(
    "Mark one more a&fter",
    "Extend what Accept and Exclude apply to.",
    lambda context: context.display.extend_selection_forward(),
    conditions.shows_segment,
    "]",
)
ACCEPT = Action(
    "&Accept",
    "These borders are right: keep them as they are, and learn from them.",
    lambda context: context.editing.toggle_accepted(),
    conditions.can_edit_segment,
    "A",
    is_checked=lambda context: context.editing.has_flag_in_selection(SectionFlag.ACCEPTED),
)
EXCLUDE = Action(
    "&Exclude",
    "Leave this section out of the summaries.",
    lambda context: context.editing.toggle_excluded(),
    conditions.can_edit_segment,
    "X",
    is_checked=lambda context: context.editing.has_flag_in_selection(SectionFlag.EXCLUDED),
)
DRAW_CONTOUR = Action(
    "&Outline a section",
    "Click a few points on each border.",
    lambda context: context.contour_tool.toggle(),
    conditions.can_edit_project,
    "O",
    is_checked=conditions.is_drawing_contour,
)
FINISH_BORDER = Action(
    "Finish this bor&der",
    "Close the border through the points so far.",
    lambda context: context.contour_tool.finish_border(),
    conditions.is_drawing_contour,
    "Return Enter",
)
REMOVE_LAST_POINT = Action(
    "&Take a point back",
    "Remove the last click.",
    lambda context: context.contour_tool.remove_last_point(),
    conditions.is_drawing_contour,
    "Backspace",
)
CANCEL_CONTOUR = Action(
    "&Give the outline up",
    "Stop outlining.",
    lambda context: context.contour_tool.stop(),
    conditions.is_drawing_contour,
    "Esc",
)
COMPARE_WITH_FILE = Action(
    "&Compare with a file…",
    "Overlay labels, Fiji ROIs or another project's walls in green.",
    lambda context: context.comparison.choose_file(),
    conditions.can_edit_project,
)
COMPARE_WITH_SEGMENT = Action(
    "Compare with these &walls",
    "Keep them in green while you try another method or setting.",
    lambda context: context.comparison.use_selected_segment(),
    conditions.can_edit_segment,
)
STOP_COMPARING = Action(
    "&Stop comparing", "Remove the green borders.", lambda context: context.comparison.stop(), conditions.has_reference
)

# Marks
ADD_RANGE = Action(
    "Name a &range…",
    "Summarise the marked sections on their own.",
    lambda context: context.intervals.add_named_range(),
    conditions.can_add_interval,
)
REMOVE_RANGE = Action(
    "Remove this r&ange",
    "The one that this section is in.",
    lambda context: context.intervals.remove_range(),
    conditions.can_remove_range,
)
ADD_SINUS = Action(
    "Make a &sinus",
    "The marked sections are a valve's sinus.",
    lambda context: context.intervals.set_sinus(context.display.selection, context.display.selection),
    conditions.can_add_interval,
)
REMOVE_SINUS = Action(
    "This is &no sinus",
    "Count the sinus that this section is in as tube.",
    lambda context: context.intervals.set_sinus(None, context.display.selection),
    conditions.can_edit_segment,
)
RESET_SINUSES = Action(
    "&Find the sinuses again",
    "Drop your changes to them.",
    lambda context: context.intervals.reset_sinuses(),
    conditions.can_reset_sinuses,
)

# Model
TRAIN_ON_ANNOTATIONS = Action(
    "&Learn from my corrections",
    "Train on the accepted and outlined sections, in the background.",
    lambda context: context.training.train_on_annotations(),
    conditions.can_train_on_annotations,
    "Ctrl+L",
)
TRAIN_ON_LABELS = Action(
    "&Train on this stack's labels…",
    "Train on a label image or Fiji ROIs.",
    lambda context: context.training.train_on_labels(),
    conditions.can_train,
)
OPEN_CHECKPOINT = Action(
    "&Open a model…",
    "Use a model from a file, and add it to the list.",
    lambda context: context.checkpoints.choose_file(),
    conditions.can_edit_project,
)
SAVE_CHECKPOINT = Action(
    "&Save the model as…",
    "Write it to a file, for a colleague or a command.",
    lambda context: context.checkpoints.save_as(),
    conditions.has_custom_checkpoint,
)
REMOVE_CHECKPOINT = Action(
    "&Remove the model from the list",
    "Its file is not deleted.",
    lambda context: context.checkpoints.remove_from_list(),
    conditions.has_custom_checkpoint,
)

# Help
SHOW_MANUAL = Action("M&anual", "With a five-minute tutorial.", None, shortcuts="F1")
SHOW_KEYS = Action("&Keys", "List the keys for reviewing.", None)
INSTALL_DESKTOP_ENTRY = Action(
    "Add to the applications &menu", "Start VesselWall from there, and open stacks with it.", None
)
SHOW_LOG = Action("Show the &log file", "It has the details of every error.", None)
SHOW_ABOUT = Action("A&bout VesselWall", "The version and the licence.", None)

RECENT_MENU = Menu("Open &recent")
"""Filled when it opens."""
EXPORT_MENU = Menu("&Export", tuple(EXPORTS.values()))
VIEW_MENU = Menu("&View")
"""Filled by the dock layout."""
MENU_BAR = (
    Menu(
        "&File",
        (OPEN, OPEN_DIRECTORY, RECENT_MENU, OPEN_DEMO, CROP, None, SAVE, SAVE_AS, EXPORT_MENU, SHOW_BATCH, None, QUIT),
    ),
    Menu("&Edit", (UNDO, REDO)),
    Menu(
        "&Walls",
        (
            FIND,
            FIND_WITHOUT_CONSTRAINTS,
            FIND_WITHOUT_CENTERLINE,
            None,
            ADD_SEGMENT,
            REMOVE_SEGMENT,
            None,
            PREVIEW_DIFFUSION,
        ),
    ),
    Menu(
        "&Review",
        (
            PREVIOUS_SECTION,
            NEXT_SECTION,
            NEXT_LOW_CONFIDENCE,
            EXTEND_SELECTION_BACKWARD,
            EXTEND_SELECTION_FORWARD,
            None,
            ACCEPT,
            EXCLUDE,
            DRAW_CONTOUR,
            FINISH_BORDER,
            REMOVE_LAST_POINT,
            CANCEL_CONTOUR,
            None,
            COMPARE_WITH_FILE,
            COMPARE_WITH_SEGMENT,
            STOP_COMPARING,
        ),
    ),
    Menu("Mar&ks", (ADD_RANGE, REMOVE_RANGE, None, ADD_SINUS, REMOVE_SINUS, RESET_SINUSES)),
    Menu("&Model", (TRAIN_ON_ANNOTATIONS, TRAIN_ON_LABELS, None, OPEN_CHECKPOINT, SAVE_CHECKPOINT, REMOVE_CHECKPOINT)),
    VIEW_MENU,
    Menu("&Help", (SHOW_MANUAL, SHOW_KEYS, INSTALL_DESKTOP_ENTRY, SHOW_LOG, SHOW_ABOUT)),
)
