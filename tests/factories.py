"""Building and editing projects in tests."""

from dataclasses import replace

from core.domain.network import VesselNetwork
from core.domain.project import Project
from core.domain.run import RunConfig
from core.domain.settings import Settings
from core.segmentation.pipeline import add_point_constraint, find_segment


def make_project(stack, *segments, config=None, annotations=()):
    """Return a project whose `segments` have the ids 1, 2 and so on, and share one run of `config`."""
    project = Project(stack, annotations=annotations).with_preset(config or RunConfig())
    numbered = (replace(segment, id=number, run_id=1) for number, segment in enumerate(segments, 1))
    return replace(project, network=VesselNetwork.from_segments(numbered))


def find_with_settings(stack, **settings):
    return find_segment(stack, RunConfig(Settings(**settings)))


def constrain_project(project, constraint, segment_id=1):
    """Return `project` with `constraint` applied to one segment, using the inputs of that segment's run."""
    segment = project.get_segment(segment_id)
    config = project.get_run_config(segment.run_id)
    segment, annotations = add_point_constraint(project.stack, config, segment, constraint, project.annotations)
    return replace(project.with_segment(segment), annotations=annotations)
