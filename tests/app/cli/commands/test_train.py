import json
import re

import pytest

from core.io.checkpoint_file import load_checkpoint
from core.training.trainer import train_checkpoint


def test_train_writes_checkpoint_for_segment_and_evaluate(run_expecting_success, run_expecting_error, pair_arguments):
    train_argv = ("train", *pair_arguments[0])
    run_expecting_success(*train_argv, "--method", "oss-hmm", "-o", "m.h5")
    assert "--overwrite" in run_expecting_error(*train_argv, "-o", "m.h5")
    assert "inputs" in run_expecting_error(*train_argv, "-o", "a.tif", "--overwrite")
    assert "nothing to train" in run_expecting_error(*train_argv, "--method", "oss", "-o", "n.h5")

    assert "not a setting" in run_expecting_error("segment", "b.tif", "-o", "b.h5", "--decoder", "viterbi")
    run_expecting_success("segment", "b.tif", "-o", "b.h5", "--model", "m.h5", "--decoder", "coupled-s-excess")

    summary = json.loads(run_expecting_success("evaluate", "b.h5", "--truth", "b.labels.tif", "--json"))
    assert summary["labelled_sections"] == 3
    assert summary["inner"]["amd_px"] == pytest.approx(2 * summary["inner"]["amd_um"])
    assert summary["outer"]["amd_px"] < 1
    assert "hausdorff_um" in run_expecting_success("evaluate", "b.h5", "--truth", "b.labels.tif")
    assert "shape" in run_expecting_error("evaluate", "b.h5", "--truth", "a.labels.tif")


@pytest.mark.slow
def test_train_reports_error_on_held_out_sections(run_expecting_success, pair_arguments, tmp_path, monkeypatch):
    plane_indices_by_call = []

    def record_and_train(labeled_stacks, settings, progress):
        plane_indices_by_call.append([labeled.ground_truth.plane_indices.tolist() for labeled in labeled_stacks])
        return train_checkpoint(labeled_stacks, settings, progress)

    monkeypatch.setattr("core.validation.hold_out.train_checkpoint", record_and_train)
    stdout = run_expecting_success("train", *pair_arguments[0], "--training-steps", 10, "-o", "m.h5")

    assert plane_indices_by_call == [[[0, 1]], [[0, 1, 2]]]
    assert re.search(r"1 held-out section had an error of 0\.\d+ px .* before training, and an error .* after", stdout)
    calibration = load_checkpoint(tmp_path / "m.h5").calibration
    assert 1 < calibration["min_thickness_um"] < 3.5 < calibration["max_thickness_um"] < 7
