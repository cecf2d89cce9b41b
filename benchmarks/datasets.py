"""Reading the labeled data sets, which are the subdirectories of the directory that VESSELWALL_DATA names."""

import csv
import os
from dataclasses import dataclass
from pathlib import Path

from core.utils.arrays import Triple


@dataclass(frozen=True)
class DatasetEntry:
    stack_path: Path
    labels_path: Path
    seed_zyx: Triple | None
    """A voxel inside the lumen, if the index has one."""


def get_data_directory() -> Path | None:
    """Return None if VESSELWALL_DATA is not set."""
    value = os.environ.get("VESSELWALL_DATA")
    return Path(value) if value else None


def read_dataset_index(dataset_directory: Path) -> list[DatasetEntry]:
    """Return an entry for each row of index.csv in `dataset_directory`."""
    entries = []
    with (dataset_directory / "index.csv").open(encoding="utf-8") as file:
        for row in csv.DictReader(file):
            seed_zyx = None
            if row.get("seed_z"):
                seed_zyx = (float(row["seed_z"]), float(row["seed_y"]), float(row["seed_x"]))
            entries.append(DatasetEntry(dataset_directory / row["stack"], dataset_directory / row["labels"], seed_zyx))
    return entries
