"""Steps that several controllers take."""

from app.dialogs.notifier import Notifier
from app.state.project_state import ProjectState
from core.domain.project import Project
from core.export.messages import format_summary
from core.utils.errors import InputError


def precompute_measurements(project: Project) -> Project:
    """Fill the caches of the segments of `project`, and return it. A job calls this, so the GUI thread need not."""
    for segment in project.segments:
        format_summary(segment, project.stack)
    return project


def validate_draft(state: ProjectState, notifier: Notifier) -> bool:
    """Return whether the draft can be run on the open stack, and show the reason if it cannot."""
    try:
        state.draft.validate(state.stack)
    except InputError as error:
        notifier.show_error(error)
        return False
    return True
