"""Whatever happens to the stacks and the projects between batches, the table equals that of a fresh batch."""

import random
import shutil
from dataclasses import dataclass, replace

import pytest

from core.batch.aggregation import aggregate_results
from core.batch.execution import run_batch
from core.batch.output_directory import BatchOutputDirectory
from core.batch.planning import BatchInputs, plan_batch
from core.batch.preset import Preset
from core.batch.project_matching import match_projects
from tests.fake_batch import edit_project, exclude_first_section, install_fake_search, write_fake_stack

_BATCH_COUNT = 6
_COMPARED_COLUMNS = ("mean_inner_diameter_um", "length_um", "sections")


def select_cells(row):
    return row["file"], [round(row[column], 6) for column in _COMPARED_COLUMNS]


@dataclass(frozen=True)
class FakeStack:
    diameter_px: int
    pixel_um: float = 1


class Study:
    """A directory of stacks with its results, and a model of what each project was made of."""

    def __init__(self, root, seed):
        self.root = root
        self.random = random.Random(seed)
        self.output_directory = BatchOutputDirectory(root / "out")
        self.paths = [root / "in" / day / f"{stem}.tif" for day in ("day1", "day2", "day3") for stem in "uvw"]
        self.stacks = {}
        self.last_diameter_px = 10
        self.origins = {}
        """By project name: the path and the stack that it was last matched to."""
        self.corrected_origins = {}
        """By project name: the stack that was corrected."""
        self.rows = {}

    def write_stack(self, path, stack):
        self.stacks[path] = stack
        write_fake_stack(path, stack.diameter_px, pixel_um=stack.pixel_um)

    def add_or_replace_stack(self):
        self.last_diameter_px += 1
        self.write_stack(self.random.choice(self.paths), FakeStack(self.last_diameter_px))

    def remove_stack(self):
        path = self.random.choice(list(self.stacks))
        if len(self.stacks) > 1:
            path.unlink()
            del self.stacks[path]

    def rename_stack(self):
        path = self.random.choice(list(self.stacks))
        new_path = self.random.choice(self.paths)
        new_path.parent.mkdir(exist_ok=True)
        path.replace(new_path)
        self.stacks[new_path] = self.stacks.pop(path)

    def copy_stack(self):
        self.write_stack(self.random.choice(self.paths), self.random.choice(list(self.stacks.values())))

    def recalibrate_stack(self):
        path = self.random.choice(list(self.stacks))
        self.write_stack(path, replace(self.stacks[path], pixel_um=self.random.choice((0.5, 1, 2))))

    def correct_project(self):
        if self.rows:
            name = self.random.choice(list(self.rows))
            edit_project(self.output_directory.get_project_path(name), exclude_first_section)
            self.corrected_origins[name] = self.origins[name][1]

    def delete_project(self):
        if self.rows:
            name = self.random.choice(list(self.rows))
            self.output_directory.get_project_path(name).unlink()
            self.corrected_origins.pop(name, None)
            del self.rows[name]

    def run_batch(self, output_directory):
        """Return the project names by path, the names that failed, and the rows by name."""
        items = plan_batch(BatchInputs([self.root / "in"]), output_directory)
        names = {match.item.source.path: match.item.name for match in match_projects(items, output_directory).matches}
        failed_names = {
            outcome.name for outcome in run_batch(items, Preset(), output_directory) if outcome.error_message
        }
        results = aggregate_results(output_directory)
        assert failed_names <= results.problems.keys()
        return names, failed_names, {row["stack"]: row for row in results.rows}

    def check_batch(self):
        names, failed_names, rows = self.run_batch(self.output_directory)
        fresh_names, _, fresh_rows = self.run_batch(BatchOutputDirectory(self.root / "fresh"))
        shutil.rmtree(self.root / "fresh")
        assert len(set(names.values())) == len(self.stacks)

        for path, stack in self.stacks.items():
            name = names[path]
            previous_path, previous_stack = self.origins.get(name, (path, stack))
            assert previous_path == path or previous_stack.diameter_px == stack.diameter_px
            is_outdated_correction = self.corrected_origins.get(name, stack) != stack
            assert (name in failed_names) == (name not in rows) == is_outdated_correction
            if not is_outdated_correction:
                assert select_cells(rows[name]) == select_cells(fresh_rows[fresh_names[path]])
                assert rows[name]["sections_counted"] == 5 - (name in self.corrected_origins)

        assert rows.keys() <= {*names.values(), *self.rows}
        new_diameters_px = {self.stacks[path].diameter_px for path, name in names.items() if name not in self.origins}
        for name in self.rows.keys() - names.values():
            path, stack = self.origins[name]
            assert stack.diameter_px not in new_diameters_px
            assert (name in rows) == (path not in self.stacks)
            if name in rows:
                assert select_cells(rows[name]) == select_cells(self.rows[name])

        for path, name in names.items():
            self.origins[name] = (path, self.corrected_origins.get(name, self.stacks[path]))
        self.rows = rows


@pytest.mark.parametrize("seed", range(3))
def test_table_equals_fresh_batch_after_random_changes(monkeypatch, tube, tmp_path, seed):
    install_fake_search(monkeypatch, tube)
    study = Study(tmp_path, seed)
    study.add_or_replace_stack()
    changes = (
        study.add_or_replace_stack,
        study.remove_stack,
        study.rename_stack,
        study.copy_stack,
        study.recalibrate_stack,
        study.correct_project,
        study.delete_project,
    )
    for _ in range(_BATCH_COUNT):
        for change in study.random.choices(changes, k=4):
            change()
        study.check_batch()
