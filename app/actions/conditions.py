"""The conditions under which actions are enabled."""

from app.controllers.context import AppContext
from core.domain.edits import Edits


def is_idle(context: AppContext) -> bool:
    return not context.jobs.is_busy


def can_edit_project(context: AppContext) -> bool:
    return is_idle(context) and context.state.is_open


def can_edit_segment(context: AppContext) -> bool:
    return is_idle(context) and context.state.selected_segment is not None


def shows_segment(context: AppContext) -> bool:
    return context.display.displayed_segment is not None


def can_crop(context: AppContext) -> bool:
    return is_idle(context) and context.stack.can_crop


def can_undo(context: AppContext) -> bool:
    return is_idle(context) and context.state.undo_stack.canUndo()


def can_redo(context: AppContext) -> bool:
    return is_idle(context) and context.state.undo_stack.canRedo()


def can_drop_constraints(context: AppContext) -> bool:
    return bool(_get_editable_edits(context).point_constraints)


def can_drop_centerline(context: AppContext) -> bool:
    edits = _get_editable_edits(context)
    return bool(edits.centerline_um or edits.trims)


def can_reset_sinuses(context: AppContext) -> bool:
    return _get_editable_edits(context).sinuses is not None


def can_remove_segment(context: AppContext) -> bool:
    return is_idle(context) and len(context.state.segments) > 1


def can_add_interval(context: AppContext) -> bool:
    selection = context.display.selection
    return can_edit_segment(context) and selection.stop - selection.start > 1


def can_remove_range(context: AppContext) -> bool:
    return can_edit_segment(context) and bool(context.intervals.get_current_range_names())


def is_drawing_contour(context: AppContext) -> bool:
    return context.contour_tool.is_active


def has_reference(context: AppContext) -> bool:
    return context.comparison.reference is not None


def can_train(context: AppContext) -> bool:
    is_trainable = context.state.draft.settings.method_spec.trainer is not None
    return can_edit_project(context) and is_trainable and not context.training.is_active


def can_train_on_annotations(context: AppContext) -> bool:
    return can_train(context) and context.training.annotation_count > 0


def has_custom_checkpoint(context: AppContext) -> bool:
    return is_idle(context) and context.state.draft.custom_checkpoint is not None


def _get_editable_edits(context: AppContext) -> Edits:
    """Return the edits of the selected segment, or none if it cannot be edited now."""
    segment = context.state.selected_segment
    return segment.edits if segment and is_idle(context) else Edits()
