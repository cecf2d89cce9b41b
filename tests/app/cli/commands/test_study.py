import csv
from itertools import chain

import numpy as np
import pytest
from scipy.stats import ttest_1samp

from core.training.trainer import train_checkpoint

FAST_TRAINING_FLAGS = ("--training-steps", 10, "--patch-length", 20, "--states", 21, "--rbf-centres", 12)


def read_csv_rows(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def get_inner_errors_px(section_rows, method_name):
    rows = [row for row in section_rows if row["method"] == method_name and row["border"] == "inner"]
    return np.array([float(row["amd_px"]) for row in rows])


@pytest.mark.slow
def test_study_holds_out_subjects_and_resumes(run_command, pair_arguments, tmp_path, monkeypatch):
    stack_names_by_call = []

    def train_with_one_interrupt(labeled_stacks, settings, progress):
        stack_names_by_call.append([labeled.stack.name for labeled in labeled_stacks])
        if len(stack_names_by_call) == 4:
            raise KeyboardInterrupt
        return train_checkpoint(labeled_stacks, settings, progress)

    monkeypatch.setattr("core.validation.cross_validation.train_checkpoint", train_with_one_interrupt)
    argv = ("study", *chain(*pair_arguments), "--subjects", "one", "one", "two", "-o", "out", *FAST_TRAINING_FLAGS)
    assert run_command(*argv).status == 130
    assert run_command(*argv, "--patch-sizes").status == 0
    assert stack_names_by_call == [["=c.tif"]] * 3 + [["a.tif", "b.tif"]] * 4

    output_directory = tmp_path / "out"
    tables = (output_directory / "tables.md").read_text(encoding="utf-8")
    assert tables.count("decoding |") == 14
    assert "80 × 20" in tables
    assert (output_directory / "bland-altman-outer.png").read_bytes().startswith(b"\x89PNG")
    section_rows = read_csv_rows(output_directory / "sections.csv")
    assert {row["stack"] for row in section_rows} == {"a.tif", "b.tif", "'=c.tif"}

    t_test = next(row for row in read_csv_rows(output_directory / "t-tests.csv") if row["method"] == "oss-hmm")
    assert (t_test["border"], t_test["metric"], t_test["pairs"]) == ("inner", "amd_px", "9")
    errors_px = get_inner_errors_px(section_rows, "oss-hmm")
    differences_px = errors_px - get_inner_errors_px(section_rows, t_test["against"])
    assert float(t_test["p"]) == pytest.approx(ttest_1samp(differences_px, 0).pvalue, rel=1e-3)
    assert f"| oss-hmm | {errors_px.mean():.2f} ({errors_px.std(ddof=1):.2f})" in tables


def test_study_rejects_inputs_that_leak_into_test_set(run_expecting_error, pair_arguments):
    all_pairs = list(chain(*pair_arguments))
    assert "at least two" in run_expecting_error("study", *pair_arguments[0], "-o", "out")
    assert "tested on itself" in run_expecting_error("study", *all_pairs, *pair_arguments[0], "-o", "out")
    assert "Name one for each" in run_expecting_error("study", *all_pairs, "--subjects", "x", "y", "-o", "out")
