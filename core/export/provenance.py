"""How a project's segments were made, as the exports record it. Each segment has the provenance of its own run."""

from collections.abc import Callable

from core.domain.project import Project
from core.domain.segment import VesselSegment
from core.domain.settings import SETTING_SPECS


def get_segment_provenance(project: Project, segment: VesselSegment) -> dict[str, str]:
    """Return the fields that every export of `segment` records."""
    channels = project.runs[segment.run_id].channels
    return {"z_factor": f"{project.stack.applied_z_factor:g}", "channels": channels.describe(project.stack)}


def get_project_provenance(project: Project) -> dict[str, str]:
    """Return `get_segment_provenance` for a file that holds all segments."""
    return _merge_fields(project, get_segment_provenance)


def describe_runs(project: Project) -> dict[str, str]:
    """Return the channels, the search settings, the model and the program version, by their labels."""
    return _merge_fields(project, _describe_run)


def _describe_run(project: Project, segment: VesselSegment) -> dict[str, str]:
    config = project.get_run_config(segment.run_id)
    fields = {"Channels": config.channels.describe(project.stack)}
    for spec in SETTING_SPECS:
        if spec.affects_search and config.settings.method in spec.method_names:
            value = getattr(config.settings, spec.name)
            fields[spec.label] = "automatic" if value is None else f"{value} {spec.unit}".strip()
    if checkpoint := config.checkpoint:
        fields["Model"] = f"{checkpoint.name or 'bundled'}: {checkpoint.description}"
    fields["Program"] = f"VesselWall {project.runs[segment.run_id].program_version}"
    return fields


def _merge_fields(project: Project, get_fields: Callable[[Project, VesselSegment], dict[str, str]]) -> dict[str, str]:
    """Return each field's value if all segments share it, and otherwise a list of the value of each segment."""
    values_by_key: dict[str, dict[int, str]] = {}
    for segment in project.segments:
        for key, value in get_fields(project, segment).items():
            values_by_key.setdefault(key, {})[segment.id] = value
    merged = {}
    for key, values in values_by_key.items():
        distinct_values = set(values.values())
        if len(distinct_values) == 1 and len(values) == len(project.segments):
            merged[key] = distinct_values.pop()
        else:
            merged[key] = "; ".join(f"vessel {segment_id}: {value}" for segment_id, value in values.items())
    return merged
