from dataclasses import replace

import numpy as np
import pytest
import trimesh

from core.domain.channels import ChannelSelection
from core.domain.ground_truth import GroundTruthContours
from core.domain.project import Project
from core.domain.run import RunConfig
from core.domain.settings import Settings
from core.domain.stack import Stack
from core.export.exporter import export_project
from core.export.mesh_options import MeshOptions
from core.io.stack_file import read_stack
from core.measurement.sections import measure_sections
from core.metrics.phantom_score import score_phantom
from core.segmentation.pipeline import find_segment, segment_project
from core.synthetic.parameters import PhantomParameters
from core.synthetic.phantom import make_phantom
from core.training.labeled_stack import LabeledStack
from core.training.trainer import train_checkpoint
from core.utils.errors import InputError, NoVesselError

COUPLED = "coupled-s-excess"
BASE_PARAMETERS = PhantomParameters(
    z_step_px=2,
    length_px=16,
    lobe_amplitude=0.03,
    thickness_log_std=0.1,
    centerline_slope=0.1,
    gap_count=1,
    valve_position_radii=0,
)


def make_stack(image):
    return Stack(image[None], (2, 1, 1), "test")


def make_labeled_stack(image, labels):
    stack = make_stack(image)
    return LabeledStack(stack, ChannelSelection(), GroundTruthContours.from_labels(make_stack(labels), stack))


def find_in_image(image, checkpoint=None, **settings):
    """The method defaults to that of `checkpoint`, or to `oss` without one."""
    settings.setdefault("method", checkpoint.method if checkpoint else "oss")
    return find_segment(make_stack(image), RunConfig(Settings(**settings), checkpoint=checkpoint))


@pytest.fixture(scope="module")
def training_phantom():
    return make_phantom(replace(BASE_PARAMETERS, seed=1, radius_px=45, wall_px=9, aspect_ratio=1.1, photon_count=30))


@pytest.fixture(scope="module")
def held_out_phantom():
    return make_phantom(
        replace(BASE_PARAMETERS, seed=2, radius_px=60, wall_px=11, aspect_ratio=1.25, photon_count=12, saturation=0.4)
    )


@pytest.fixture(scope="module")
def models(training_phantom):
    """The checkpoint of each method. conftest.py marks the tests that use a fixture of this name as slow."""
    examples = [make_labeled_stack(training_phantom.image, training_phantom.render_labels())]
    return {
        COUPLED: train_checkpoint(examples, Settings(method=COUPLED, training_step_count=60)),
        "oss-hmm": train_checkpoint(examples, Settings(method="oss-hmm")),
        "oss": None,
    }


@pytest.mark.parametrize("method", [COUPLED, "oss-hmm", "oss"])
def test_method_segments_held_out_phantom(models, held_out_phantom, method):
    score = score_phantom(find_in_image(held_out_phantom.image, models[method]), held_out_phantom)
    assert score.coverage == 1
    assert score.error_px.mean((0, 2)).max() < 2


def test_each_trainer_and_decoder_gives_distinct_accurate_borders(models, held_out_phantom):
    pairs = [("baum-welch", "viterbi"), ("viterbi", "viterbi"), ("s-excess", "viterbi"), ("s-excess", "s-excess")]
    distinct_errors = set()
    for trainer, decoder in pairs:
        segment = find_in_image(held_out_phantom.image[:3], models[COUPLED], trainer=trainer, decoder=decoder)
        errors_px = score_phantom(segment, held_out_phantom).error_px
        assert np.median(errors_px) < 1
        distinct_errors.add(errors_px.tobytes())
    assert len(distinct_errors) == len(pairs)


@pytest.mark.parametrize("method", [COUPLED, "oss"])
def test_coupled_decoder_enforces_max_thickness(models, held_out_phantom, method):
    segment = find_in_image(held_out_phantom.image[:2], models[method], max_thickness_um=7)
    assert measure_sections(segment)["wall_thickness_um"].max() < 7.5


def test_open_border_spans_requested_angles_and_is_exported(models, held_out_phantom, tmp_path):
    z, y, x = held_out_phantom.get_seed_voxel()
    crop = np.s_[:, :, : x + 12]
    settings = Settings(method=COUPLED, seed_zyx=(z, y, x), from_angle_deg=100, to_angle_deg=-100)
    stack = make_stack(held_out_phantom.image[crop])
    project = segment_project(Project(stack), RunConfig(settings, checkpoint=models[COUPLED]))
    [segment] = project.segments
    assert not segment.is_closed
    end_angles_deg = np.degrees(np.angle(segment.get_contours()[:, :, [0, -1]]))
    assert end_angles_deg == pytest.approx(np.full((8, 2, 2), [100, -100]))
    assert score_phantom(segment, held_out_phantom).error_px.mean() < 1

    targets = {"stl": tmp_path, "labels": tmp_path / "l.tif", "csv": tmp_path / "t.csv"}
    messages = export_project(project, targets, MeshOptions(edge_um=2))
    assert "left out" in " ".join(messages)
    assert sorted(path.name for path in tmp_path.glob("*.stl")) == ["inner.stl", "outer.stl"]
    assert trimesh.load(tmp_path / "inner.stl").edges_unique_length.max() < 5
    labels = read_stack(tmp_path / "l.tif").image[0]
    assert set(np.unique(labels)) == {0, 2}
    assert (held_out_phantom.render_labels()[crop][labels == 2] == 2).mean() > 0.85
    assert (tmp_path / "t.csv").read_text().splitlines()[1].split(",")[5:9] == [""] * 4


@pytest.mark.slow
@pytest.mark.parametrize("settings", [Settings(method="oss-hmm"), Settings(method="tuned", training_step_count=120)])
def test_dark_wall_is_learned_from_labels(training_phantom, held_out_phantom, settings):
    examples = [make_labeled_stack(255 - training_phantom.image, training_phantom.render_labels())]
    checkpoint = train_checkpoint(examples, settings)
    seed_zyx = held_out_phantom.get_seed_voxel()
    segment = find_in_image(255 - held_out_phantom.image, checkpoint, seed_zyx=seed_zyx, axis="z")
    assert np.median(score_phantom(segment, held_out_phantom).error_px) < 1


def test_diffusion_can_be_enabled_for_default_method(held_out_phantom):
    undiffused = find_in_image(held_out_phantom.image, method="tuned", diffusion="off")
    diffused = find_in_image(held_out_phantom.image, method="tuned", diffusion="on")
    assert not np.array_equal(undiffused.get_surfaces(), diffused.get_surfaces())
    assert score_phantom(diffused, held_out_phantom).error_px.mean() < 1


@pytest.mark.parametrize("seed_zyx", [None, (4, 40, 40)])
def test_noise_raises_no_vessel_error(seed_zyx):
    with pytest.raises(NoVesselError):
        find_in_image(np.random.default_rng(0).poisson(20, (8, 80, 80)), seed_zyx=seed_zyx)


def test_invalid_config_raises_error_with_remedy(models, held_out_phantom):
    image = held_out_phantom.image
    with pytest.raises(InputError, match=r"oss-hmm needs a model.*`checkpoint`"):
        find_in_image(image, method="oss-hmm")
    with pytest.raises(InputError, match="`polar_row_count`"):
        find_in_image(image, models[COUPLED], polar_row_count=50)
    with pytest.raises(InputError, match="model is for"):
        find_in_image(image, models[COUPLED], method="oss-hmm")
    with pytest.raises(InputError, match="does not fit"):
        find_in_image(image, replace(models["oss-hmm"], method=COUPLED))
