"""Batches that run in this process, with a cheap function of the pixels in place of the search."""

import csv
from concurrent.futures import Future

import numpy as np

from core.batch import execution, pdf_reports, project_summary, resumption, stack_task
from core.domain.checkpoint import Checkpoint
from core.domain.methods import DEFAULT_METHOD
from core.editing.sections import set_sections_excluded
from core.io import checkpoint_file
from core.io.project_file import load_project, save_project
from core.utils.errors import NoVesselError
from tests.batch_files import write_ome_tiff


class InlinePool:
    def __init__(self, max_worker_count):
        pass

    def try_submit(self, task, image_byte_count):
        future = Future()
        future.set_result(task())
        return future

    def close(self):
        pass


def install_bundled_checkpoint(monkeypatch, weight):
    """Replace the bundled checkpoint by one that holds only `weight`."""
    checkpoint = Checkpoint(method=DEFAULT_METHOD.name, arrays={"weights": np.array([weight])})
    for module in (checkpoint_file, resumption):
        monkeypatch.setattr(module, "load_bundled_checkpoint", lambda _: checkpoint)


def install_fake_search(monkeypatch, tube, *, draws_figures=False):
    """Find a tube whose inner diameter in voxels is the stack's maximum. Return the names of the searched stacks."""
    searched_names = []

    def segment_project(project, config, previous_segment=None):
        stack = project.stack
        config.validate(stack)
        searched_names.append(stack.name)
        if not stack.image.any():
            raise NoVesselError("No vessel was found.")
        z_step_um, _, pixel_um = stack.get_spacing_um()
        radius_um = stack.image.max() * pixel_um / 2
        segment = tube(radius_um, radius_um + 2, section_count=stack.shape_zyx[0], pitch=z_step_um)
        return project.with_search_result(1, segment, checkpoint_file.resolve_checkpoint(config))

    install_bundled_checkpoint(monkeypatch, 0.0)
    monkeypatch.setattr(execution, "LocalPool", InlinePool)
    monkeypatch.setattr(stack_task, "segment_project", segment_project)
    monkeypatch.setattr(stack_task, "propagate_segment", segment_project)
    if not draws_figures:
        monkeypatch.setattr(project_summary, "_write_thumbnail", lambda path, _: path.touch())
        monkeypatch.setattr(pdf_reports, "write_contact_sheet", lambda *_: None)
        monkeypatch.setattr(pdf_reports, "write_series_plots", lambda *_: None)
    return searched_names


def make_fake_image(diameter_px, plane_count=5):
    """Return a (z, y, x) image in which only the last plane shows the diameter."""
    image = np.zeros((plane_count, 6, 7), np.uint8)
    image[-1] = diameter_px
    return image


def write_fake_stack(path, diameter_px, plane_count=5, pixel_um=1):
    write_ome_tiff(path, make_fake_image(diameter_px, plane_count), pixel_um=pixel_um)


def edit_project(path, edit):
    save_project(edit(load_project(path)), path)


def exclude_first_section(project):
    return project.with_segment(set_sections_excluded(project.segments[0], slice(1), is_excluded=True))


def read_table_rows(output_directory):
    """Return the rows of the table by project name."""
    with (output_directory / "table.csv").open(encoding="utf-8-sig") as file:
        return {row["stack"]: row for row in csv.DictReader(file)}
