"""Deciding which stacks of a batch are done, which are segmented, and which projects lose their rows."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from core.batch.item import BatchItem, BatchOutcome, OutcomeState
from core.batch.location import create_location, remove_directories
from core.batch.output_directory import BatchOutputDirectory
from core.batch.preset import Preset
from core.batch.project_index import IndexEntry
from core.batch.project_matching import BatchMatches, ProjectMatch
from core.batch.project_summary import ProjectSummary
from core.batch.run_inputs import (
    PROPAGATED_SETTINGS,
    RunRecord,
    SearchInputs,
    create_placeholder_stack,
    describe_run,
    omit_settings,
)
from core.batch.stack_record import StackRecord, delete_record, save_record
from core.io.atomic import FileSignature
from core.io.checkpoint_file import load_bundled_checkpoint
from core.utils.errors import InputError

_SUPERSEDED_PROBLEM = "Its stack has changed, or belongs to another project."


@dataclass(frozen=True, eq=False)
class Decision:
    match: ProjectMatch
    record: StackRecord
    """The record to store, until a segmentation replaces it."""
    outcome: BatchOutcome | None = None
    """None if the stack is to be segmented."""

    @property
    def item(self) -> BatchItem:
        return self.match.item

    @property
    def project_signature(self) -> FileSignature | None:
        """That of the project file on which the decision is based."""
        return self.match.entry.signature if self.match.entry else None


def decide_items(
    matches: Sequence[ProjectMatch], preset: Preset, output_directory: BatchOutputDirectory, *, overwrite: bool
) -> list[Decision]:
    """Return a decision per match. A project that is out of date is replaced, unless it has corrections."""
    is_usual_preset = any(_was_searched_with(match, preset) for match in matches)
    decisions = []
    for match in matches:
        record = _get_record(match.entry, match.item, output_directory)
        decision = _decide_item(match, record, preset, overwrite=overwrite, is_usual_preset=is_usual_preset)
        decisions.append(decision)
    return decisions


def save_decisions(
    decisions: Sequence[Decision], batch_matches: BatchMatches, output_directory: BatchOutputDirectory
) -> None:
    """Store the records before any stack is segmented, so that an interrupted batch leaves no outdated row."""
    for name in batch_matches.forgotten_names:
        delete_record(output_directory, name)
    # A duplicate would otherwise gain a row when its original is replaced.
    replaced_names = {decision.item.name for decision in decisions if not decision.outcome}
    duplicates = [entry for entry in batch_matches.unmatched_entries if entry.original_name in replaced_names]
    for entry in (*batch_matches.superseded_entries, *duplicates):
        assert entry.summary
        record = entry.record or _create_record(entry.summary)
        save_record(output_directory, entry.name, record | {"problem": _SUPERSEDED_PROBLEM})
    for decision in decisions:
        record = decision.record.copy()
        if "problem" in record:
            known_paths = (decision.item.source.path, output_directory.state_directory)
            record["problem"] = remove_directories(record["problem"], *known_paths)
        save_record(output_directory, decision.item.name, record)


def _create_record(summary: ProjectSummary) -> StackRecord:
    return StackRecord(
        location=summary["location"], pixels_sha256=summary["pixels_sha256"], stack_name=summary["stack_name"]
    )


def _get_record(entry: IndexEntry | None, item: BatchItem, output_directory: BatchOutputDirectory) -> StackRecord:
    """Return a copy of the record of `entry`, or a new one, at the present location of `item`."""
    record = StackRecord(location=create_location(item.source, output_directory))
    if entry and entry.record:
        return entry.record | record
    if entry and entry.summary:
        return _create_record(entry.summary) | record
    return record


def _decide_item(
    match: ProjectMatch, record: StackRecord, preset: Preset, *, overwrite: bool, is_usual_preset: bool
) -> Decision:
    item = match.item
    entry = match.entry

    def create_failure(message: str, stored_record: StackRecord | None = None) -> Decision:
        outcome = BatchOutcome(item.name, OutcomeState.FAILED, message)
        return Decision(match, stored_record or record | {"problem": message}, outcome)

    if item.error_message:
        # An absent stack keeps its row.
        is_absent = bool(entry and entry.summary) and not item.source.path.exists()
        return create_failure(item.error_message, record if is_absent else None)
    if entry and entry.error_message and not overwrite:
        return create_failure(f"{entry.error_message} Delete it to have the stack done again.", record)
    if not (entry and entry.summary):
        record.pop("problem", None)
        return Decision(match, record)

    try:
        record, change = _compare_project(match, record, preset, is_usual_preset=is_usual_preset)
    except InputError as error:
        return create_failure(str(error))
    if not change:
        record.pop("problem", None)
        outcome = BatchOutcome(item.name, OutcomeState.SKIPPED, warnings=tuple(entry.summary["warnings"]))
        return Decision(match, record, None if overwrite else outcome)

    problem = f"{change} since {item.name}.h5 was made."
    is_corrected = replace(entry, record=record).is_corrected
    if "run" not in record:
        is_corrected |= _has_own_seed(item, entry.summary, preset)
    if is_corrected and not overwrite:
        return create_failure(
            f"{problem} That has corrections, so it is kept, but has no row. To discard them, delete it or use "
            "`overwrite`."
        )
    return Decision(match, record | {"problem": problem})


def _compare_project(
    match: ProjectMatch, record: StackRecord, preset: Preset, *, is_usual_preset: bool
) -> tuple[StackRecord, str]:
    """Return the updated `record`, and a clause that says why the project of `match` is out of date, or "".

    Raises `InputError` if the project is out of date and `preset` cannot be applied to its stack.
    """
    item = match.item
    if not match.has_current_pixels:
        return record, f"{item.source.path.name} has changed"
    assert match.entry and match.entry.summary
    summary = match.entry.summary
    channel_count = summary["shape"][0]
    expected_run = describe_run(item, preset, channel_count)
    record = record | {"pixels_sha256": match.pixels_sha256, "source_signature": item.source_signature}
    if "run" not in record:
        run, is_corrected = _infer_run(item, summary, expected_run, preset, is_usual_preset=is_usual_preset)
        record |= {"run": run, "result_sha256": "" if is_corrected else summary["result_sha256"]}
    is_corrected = replace(match.entry, record=record).is_corrected
    change = _find_change(record["run"], expected_run, summary, is_corrected=is_corrected)
    if not (change or is_corrected) and _has_other_bundled_checkpoint(summary, expected_run["search"], preset):
        change = "The bundled model has changed"
    if change:
        stack, _ = preset.apply(create_placeholder_stack(item, channel_count))
        stack.get_spacing_um()
        return record, change
    return record | {"run": expected_run}, ""


def _find_change(run: RunRecord, expected_run: RunRecord, summary: ProjectSummary, *, is_corrected: bool) -> str:
    """Return a clause that says how `expected_run` differs from the `run` that made a project, or "" if it does not.

    A project is also current if the user has given it the expected calibration or search.
    """
    if expected_run["calibration"] not in (run["calibration"], summary["calibration"]):
        return "The voxel size or the z factor has changed"
    expected_search = expected_run["search"]
    is_searched_again = is_corrected and all(_is_same_search(search, expected_search) for search in summary["searches"])
    if expected_search != run["search"] and not is_searched_again:
        if expected_search["checkpoint_sha256"] != run["search"]["checkpoint_sha256"]:
            return "The model has changed"
        return "The settings or the channels have changed"
    if expected_run["details"] != run["details"] and not is_corrected:
        return "The series or the file's metadata has changed"
    return ""


def _has_other_bundled_checkpoint(summary: ProjectSummary, expected_search: SearchInputs, preset: Preset) -> bool:
    """Return whether `preset` uses the bundled checkpoint, and the project of `summary` was found with another."""
    method = preset.settings.method_spec
    if expected_search["checkpoint_sha256"] or not method.bundled_checkpoint:
        return False
    return summary["checkpoint_sha256"] != load_bundled_checkpoint(method).sha256


def _is_same_search(search: SearchInputs, expected_search: SearchInputs) -> bool:
    """Compare a project's own `search`, whose seed and appearance a sequence may have set, with a preset's."""
    ignored_names = {"seed_zyx", *(name for name in PROPAGATED_SETTINGS if name not in expected_search["settings"])}
    return omit_settings(search, *ignored_names) == omit_settings(expected_search, *ignored_names)


def _was_searched_with(match: ProjectMatch, preset: Preset) -> bool:
    summary = match.entry.summary if match.entry else None
    if summary and summary["searches"] and match.item.info:
        with suppress(InputError):
            expected_run = describe_run(match.item, preset, summary["shape"][0])
            return _is_same_search(summary["searches"][0], expected_run["search"])
    return False


def _infer_run(
    item: BatchItem, summary: ProjectSummary, expected_run: RunRecord, preset: Preset, *, is_usual_preset: bool
) -> tuple[RunRecord, bool]:
    """Return the run of a project without a record, and whether the project is corrected.

    It is one of version 0.2.0, or one that the user has added.
    A difference from `expected_run` that the user has evidently made is a correction, and any other is a change. Other
    settings count as the user's if `is_usual_preset`, which is whether any project was searched with `preset`.
    """
    calibration = summary["calibration"].copy()
    expected_calibration = expected_run["calibration"]
    if summary["is_voxel_size_entered"] and (summary["is_stale"] or not preset.voxel_size_um):
        calibration["voxel_size_um"] = expected_calibration["voxel_size_um"]
    has_preset_factor = preset.z_factor is not None or preset.sample_index is not None
    # Version 0.2.0 stored a factor of 1 unless the user gave one.
    if calibration["z_factor"] != 1 and (summary["is_stale"] or not has_preset_factor):
        calibration["z_factor"] = expected_calibration["z_factor"]
    is_corrected = summary["has_edits"] or calibration != summary["calibration"] or _has_own_seed(item, summary, preset)

    expected_search = expected_run["search"]
    search = summary["searches"][0] if summary["searches"] else expected_search
    if _is_same_search(search, expected_search):
        search = expected_search
    elif is_usual_preset and search["checkpoint_sha256"] == expected_search["checkpoint_sha256"]:
        search = expected_search
        is_corrected = True
    run = RunRecord(search=search, calibration=calibration, details=expected_run["details"])
    return run, is_corrected


def _has_own_seed(item: BatchItem, summary: ProjectSummary, preset: Preset) -> bool:
    """Return whether the project has a seed that neither `preset` nor a preceding step has given it."""
    seeds = [search["settings"].get("seed_zyx") for search in summary["searches"]]
    return item.step <= 1 and any(seed and tuple(seed) != preset.settings.seed_zyx for seed in seeds)
