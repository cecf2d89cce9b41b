"""Whether the solids are valid, and agree with the labels and the tables: `python -m benchmarks.meshes`."""

import argparse
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import tetgen
import trimesh

from benchmarks.datasets import get_data_directory
from benchmarks.markdown_table import print_header, print_row
from benchmarks.variant_accuracy import sample_variant_parameters
from core.domain.enums import MissingSide
from core.domain.labels import LUMEN, WALL
from core.domain.project import Project
from core.domain.run import RunConfig
from core.domain.settings import Settings
from core.domain.stack import Stack
from core.geometry.triangle_mesh import TriangleMesh
from core.io.stack_file import read_stack
from core.measurement.end_extension import get_solid_extension
from core.measurement.summary import summarize_segment
from core.meshing.solids import mesh_segment
from core.meshing.voxelization import voxelize_segments
from core.segmentation.pipeline import segment_project
from core.synthetic.phantom import make_phantom
from core.synthetic.variants import VARIANTS

_BODY_LABELS = (("lumen", LUMEN), ("wall", WALL))
_MIN_ANGLE_DEG = 20
_VOLUME_RELATIVE_TOLERANCE = 1e-4


@dataclass(frozen=True)
class MeshQuality:
    """A solid as two independent libraries, trimesh and TetGen, evaluate it."""

    is_valid: bool
    """Whether trimesh finds it watertight with a positive volume, and TetGen's tetrahedra have the same volume."""
    volume_um3: float
    well_shaped_fraction: float
    """The fraction of the triangles that have no angle under `_MIN_ANGLE_DEG`."""


def evaluate_mesh(mesh: TriangleMesh) -> MeshQuality:
    """Evaluate `mesh` as it would be read from an STL file."""
    # An STL file has single precision, and its reader must merge the duplicated vertices.
    corners = mesh.vertices[mesh.triangles].astype(np.float32).reshape(-1, 3)
    solid = trimesh.Trimesh(corners, np.arange(len(corners)).reshape(-1, 3))
    tetrahedra_volume = _compute_tetrahedra_volume(solid)
    has_same_volume = np.isclose(tetrahedra_volume, solid.volume, rtol=_VOLUME_RELATIVE_TOLERANCE, atol=0)
    well_shaped_mask = np.degrees(solid.face_angles).min(1) >= _MIN_ANGLE_DEG
    return MeshQuality(bool(solid.is_volume and has_same_volume), float(solid.volume), float(well_shaped_mask.mean()))


def _compute_tetrahedra_volume(solid: trimesh.Trimesh) -> float:
    """Return the total volume of the tetrahedra that TetGen fills `solid` with, or 0 if TetGen fails."""
    try:
        generator = tetgen.TetGen(np.array(solid.vertices), np.array(solid.faces))
        # p: the input is a surface. Y: do not subdivide it. Q: print nothing.
        nodes, cells, *_ = generator.tetrahedralize(switches="pYQ")
    except RuntimeError:
        return 0
    edges = nodes[cells[:, 1:]] - nodes[cells[:, :1]]
    return abs(np.linalg.det(edges)).sum() / 6


def evaluate_solids(project: Project) -> Iterator[tuple[MeshQuality, float]]:
    """Yield the quality and the volume spread of each solid of the only segment of `project`.

    The spread is the relative difference between the largest and the smallest of the volumes that the mesh, the
    labels and the summary table give.
    """
    [segment] = project.segments
    stack = project.stack
    end_extension = get_solid_extension(segment, stack)
    meshes = mesh_segment(segment, end_extension)
    labels = voxelize_segments([segment], stack.shape_zyx, stack.get_spacing_um())
    summary = summarize_segment(segment, end_extension)[0]
    for body, label in _BODY_LABELS[: segment.border_count]:
        quality = evaluate_mesh(meshes.get_body(body))
        label_volume_um3 = np.count_nonzero(labels == label) * np.prod(stack.get_spacing_um())
        volumes_um3 = np.array([quality.volume_um3, label_volume_um3, summary[f"{body}_volume_um3"]])
        yield quality, float(volumes_um3.max() / volumes_um3.min() - 1)


def _segment_phantoms(variant_name: str, seeds: range) -> Iterator[Project]:
    for seed in seeds:
        phantom = make_phantom(sample_variant_parameters(variant_name, seed))
        seed_zyx = phantom.get_seed_voxel() if phantom.parameters.neighbor_count else None
        stack = Stack(phantom.image[None], phantom.spacing_px, "phantom")
        config = RunConfig(Settings(seed_zyx=seed_zyx, missing_side=MissingSide.CIRCLE))
        yield segment_project(Project(stack), config)


def _segment_dataset(dataset_directory: Path) -> Iterator[Project]:
    for path in dataset_directory.glob("*.tif"):
        if "labels" not in path.name:
            yield segment_project(Project(read_stack(path)))


def _print_quality_row(name: str, projects: Iterable[Project]) -> None:
    results = [result for project in projects for result in evaluate_solids(project)]
    qualities, spreads = zip(*results, strict=True)
    print_row(
        name,
        f"{sum(quality.is_valid for quality in qualities)} of {len(qualities)}",
        f"{min(quality.well_shaped_fraction for quality in qualities):.2%}",
        f"{np.median(spreads):.1%} ({max(spreads):.1%})",
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first-seed", type=int, default=100)
    parser.add_argument("--phantoms", type=int, default=3, help="the number of phantoms of each variant")
    arguments = parser.parse_args()
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.phantoms)
    print_header("Kind", "Sound solids", "Least share of well-shaped triangles", "Spread of the volume, median (worst)")
    for variant_name in VARIANTS:
        _print_quality_row(variant_name, _segment_phantoms(variant_name, seeds))
    if data_directory := get_data_directory():
        _print_quality_row("femur", _segment_dataset(data_directory / "femur"))


if __name__ == "__main__":
    main()
