"""A project in the words of a paper: its metadata, its warnings and a methods paragraph."""

from core.domain.enums import PointStatus, SectionFlag
from core.domain.parameter_names import replace_parameter_names
from core.domain.project import Project
from core.domain.segment import VesselSegment
from core.export.messages import format_all_diagnostics
from core.export.provenance import describe_runs
from core.measurement.sections import get_awaiting_review_mask, get_included_mask
from core.utils.formatting import format_count, format_number

NOT_INCLUDED = "Valve leaflets and side branches are not segmented, so they are in no measurement and no mesh."
DESCENDING_Z_NOTE = "The planes were recorded towards lower z, so z coordinates decrease with the plane index."
_STALE_WARNING = "The voxel size or the path has changed since the walls were found."
_MIN_CUT_REFERENCE = (
    "Boykov Y, Kolmogorov V (2004). An experimental comparison of min-cut/max-flow algorithms for energy minimization "
    "in vision. IEEE Transactions on Pattern Analysis and Machine Intelligence 26(9)."
)


def collect_metadata(project: Project) -> dict[str, str]:
    """Return the properties of the stack and of the runs, by their labels."""
    stack = project.stack
    metadata = {"Stack": stack.name}
    if stack.source and stack.source.series:
        metadata["Series"] = str(stack.source.series)
    if stack.source and stack.source.time:
        metadata["Time point"] = str(stack.source.time)
    metadata["Voxels (z, y, x)"] = " × ".join(map(str, stack.shape_zyx))
    metadata["Voxel size (z, y, x)"] = f"{_format_voxel_size(project)}, from {stack.voxel_size_source}"
    metadata["z factor, included above"] = f"{stack.applied_z_factor:g}"
    if stack.is_z_descending:
        metadata["Direction of z"] = DESCENDING_Z_NOTE
    return metadata | describe_runs(project)


def collect_warnings(project: Project) -> list[str]:
    """Return `format_project_warnings` with parameters named by their labels, followed by `NOT_INCLUDED`."""
    return [*map(replace_parameter_names, format_project_warnings(project)), NOT_INCLUDED]


def format_project_warnings(project: Project) -> list[str]:
    """Return a sentence for each diagnostic of each segment."""
    warnings = []
    for segment in project.segments:
        sentences = [_STALE_WARNING] if segment.is_stale else []
        warnings += add_segment_label(project, segment, sentences + format_all_diagnostics(segment))
    return warnings


def add_segment_label(project: Project, segment: VesselSegment, sentences: list[str]) -> list[str]:
    """Start each of `sentences` with the label of `segment`, if `project` has other segments."""
    prefix = f"{segment.label}: " if len(project.segments) > 1 else ""
    return [prefix + sentence for sentence in sentences]


def format_methods_text(project: Project) -> tuple[str, list[str]]:
    """Return a methods paragraph, and the references that it cites by number, from 1."""
    methods = (project.runs[segment.run_id].settings.method_spec for segment in project.segments)
    references = [*dict.fromkeys(method.reference for method in methods), _MIN_CUT_REFERENCE]
    sentences = (
        _describe_searches(project, references) + _describe_corrections(project) + _describe_measurements(project)
    )
    return " ".join(sentences), references


def _describe_searches(project: Project, references: list[str]) -> list[str]:
    """Describe each distinct combination of program version, method and model, and name its segments if it has to."""
    groups: dict[tuple[str, str, str | None], list[VesselSegment]] = {}
    for segment in project.segments:
        run = project.runs[segment.run_id]
        groups.setdefault((run.program_version, run.settings.method, run.checkpoint_sha256), []).append(segment)

    sentences = []
    for group_index, segments in enumerate(groups.values()):
        run = project.runs[segments[0].run_id]
        method = run.settings.method_spec
        has_wall = any(segment.border_count > 1 for segment in segments)
        subject = "inner and outer borders of the wall were" if has_wall else "border of the lumen was"
        opening = "The"
        if len(groups) > 1:
            opening = f"In {', '.join(f'vessel {segment.id}' for segment in segments)}, the"
        method_text = method.description.format(citation=f"[{references.index(method.reference) + 1}]")
        sentences.append(
            f"{opening} {subject} found with VesselWall {run.program_version} in a stack with voxels of "
            f"{_format_voxel_size(project)} (z, y, x), by {method_text}, solved by a minimum cut [{len(references)}]."
        )
        if group_index == 0 and project.stack.applied_z_factor != 1:
            sentences.append(f"That z step includes a factor of {project.stack.applied_z_factor:g} for refraction.")
        if run.checkpoint_sha256:
            description = project.checkpoints[run.checkpoint_sha256].description
            sentences.append(f"The model was {description[:1].lower()}{description[1:]}.")
    return sentences


def _describe_corrections(project: Project) -> list[str]:
    constraint_count = sum(len(segment.edits.point_constraints) for segment in project.segments)
    drawn_count = sum(annotation.is_drawn for annotation in project.annotations)
    if not (constraint_count or drawn_count):
        return []
    points = format_count(constraint_count, "point")
    sections = format_count(drawn_count, "outlined section")
    return [f"The result was corrected at {points}, and in {sections}."]


def _describe_measurements(project: Project) -> list[str]:
    segments = project.segments
    sentences = [
        "Areas were measured perpendicular to the centreline, and diameters are those of circles of equal area."
    ]
    if any(segment.border_count > 1 for segment in segments):
        sentences.append("Thickness is the distance between the borders along the wall's normal.")
    if any((segment.status == PointStatus.FROM_SIDES).any() for segment in segments):
        sentences.append(
            "Where axial blur hid the thickness of the roof and the floor, that of the side walls was used."
        )
    if any(segment.edits.sinuses is not None for segment in segments):
        sentences.append("The ends of valve sinuses were set by the user.")
    else:
        sentences.append("A sinus was taken to be a stretch at least 10% wider than the tube on either side.")

    section_count = sum(map(len, segments))
    included_count = sum(int(get_included_mask(segment).sum()) for segment in segments)
    excluded_count = sum(int(segment.has_flag(SectionFlag.EXCLUDED).sum()) for segment in segments)
    doubtful_count = sum(int(get_awaiting_review_mask(segment).sum()) for segment in segments)
    inferred_count = section_count - included_count - excluded_count - doubtful_count
    doubtful_clause = f"{doubtful_count} because their likely error was too large, " if doubtful_count else ""
    sentences.append(
        f"Summaries rest on {included_count} of {format_count(section_count, 'section')}: {excluded_count} were "
        f"excluded by the user, {doubtful_clause}and {inferred_count} because over half of their border was inferred."
    )
    return sentences


def _format_voxel_size(project: Project) -> str:
    return " × ".join(format_number(size_um) for size_um in project.stack.get_spacing_um()) + " µm"
