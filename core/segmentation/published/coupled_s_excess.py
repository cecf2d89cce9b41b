"""The method of Essa, Jones and Xie 2019: a patch CNN on lines that are normal to the previous section's borders."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from core.domain.enums import DecoderKind, TransitionTrainer
from core.domain.segment import BORDER_POINT_COUNT, VesselSegment
from core.domain.settings import Settings
from core.imaging.polar_transform import NormalLines, PolarTransform, sample_polar_image
from core.nn.patch_cnn import LineClassifier, PatchCNN, get_strip_offsets
from core.segmentation.method import OnSections, SearchRequest
from core.segmentation.published.axial_centerline import AxialCenterline
from core.segmentation.published.base import PublishedMethod
from core.segmentation.published.section_hmm import SectionHMM, SectionSolution
from core.utils.arrays import Floats
from core.utils.errors import InputError
from core.utils.progress import Progress

BORDER_NAMES = ("inner", "outer")
"""The keys of the patch classifiers in `Checkpoint.networks`."""


@dataclass(frozen=True)
class CoupledSExcessParameters:
    """A row of the polar image is 1 px high."""

    default_row_count: int = 200
    """The height of the polar image, unless `Settings.polar_row_count` is set."""
    extent_radii: float = 1.5
    """The default height grows to this many radii for a wide vessel."""
    min_extent_radii: float = 1.25
    """A lower image is rejected, because a section that is not round extends well beyond its mean radius."""
    normalization_margin_px: int = 10
    """Intensities are normalized by the rows up to `extent_radii`, and this many more."""
    normalization_strides: tuple[int, int] = (2, 4)
    """The strides with which those rows and their columns are sampled."""
    normalization_percentiles: tuple[float, float, float] = (2, 50, 99)
    """The second becomes 0, and the range from the first to the third becomes 1."""
    max_start_iteration_count: int = 5
    """The start section is solved at most this many times."""
    start_tolerance_px: float = 0.5
    """It has converged when its borders move less than this on average."""


_DEFAULT_PARAMETERS = CoupledSExcessParameters()


@dataclass(frozen=True)
class CoupledSExcess(PublishedMethod):
    """Tracks the borders from the centerline's start section to both its ends."""

    parameters: CoupledSExcessParameters = _DEFAULT_PARAMETERS

    def solve_sections(
        self, request: SearchRequest, centerline: AxialCenterline, progress: Progress, on_sections: OnSections
    ) -> VesselSegment:
        hmm, classifiers = _load_models(request, centerline)
        parts: dict[int, VesselSegment] = {}

        def solve_section(section: int, expected_rows: Floats) -> SectionSolution:
            progress(len(parts) / centerline.section_count, "Tracking the borders")
            transform, image = compute_polar_image(centerline, section, request.settings, self.parameters)
            return hmm.solve(transform, expected_rows, partial(compute_patch_costs, classifiers, image))

        def emit_section(section: int, solution: SectionSolution) -> None:
            parts[section] = solution.to_segment(centerline, section)
            on_sections(parts[section])

        # The start section has no predecessor, so it is solved from a circle and then from its last solution.
        start = centerline.start_section
        rows = np.full((2, BORDER_POINT_COUNT), centerline.radii_px[start])
        for _ in range(self.parameters.max_start_iteration_count):
            start_solution = solve_section(start, rows)
            if abs(start_solution.rows - rows).mean() < self.parameters.start_tolerance_px:
                break
            rows = start_solution.rows
        emit_section(start, start_solution)

        for sections in (range(start + 1, centerline.section_count), reversed(range(start))):
            solution = start_solution
            for section in sections:
                solution = solve_section(section, solution.rows)
                emit_section(section, solution)
        return VesselSegment.concatenate([parts[section] for section in sorted(parts)])


def _load_models(request: SearchRequest, centerline: AxialCenterline) -> tuple[SectionHMM, list[LineClassifier]]:
    """Return the HMM and each border's classifier from the checkpoint of `request`."""
    checkpoint = request.checkpoint
    with checkpoint.report_mismatch():
        hmm = SectionHMM.from_arrays(
            centerline,
            request.settings,
            checkpoint.arrays,
            default_trainer=TransitionTrainer.S_EXCESS,
            default_decoder=DecoderKind.COUPLED_S_EXCESS,
        )
        networks = [PatchCNN.from_weights(checkpoint.networks[name]) for name in BORDER_NAMES]
        return hmm, [LineClassifier(network, hmm.state_count) for network in networks]


def compute_polar_image(
    centerline: AxialCenterline,
    section: int,
    settings: Settings,
    parameters: CoupledSExcessParameters = _DEFAULT_PARAMETERS,
) -> tuple[PolarTransform, Floats]:
    """Return the transform and the (row, column) polar image of `section`, with intensities of about -1 to 1."""
    radius_px = float(centerline.radii_px[section])
    extent_px = int(parameters.extent_radii * radius_px)
    row_count = settings.polar_row_count or max(parameters.default_row_count, extent_px)
    if parameters.min_extent_radii * radius_px > row_count:
        raise InputError(
            f"The vessel's radius is about {radius_px:.0f} px, too much for a polar image of {row_count}. "
            "Raise `polar_row_count`."
        )
    center = complex(centerline.centers[section])
    transform = PolarTransform(center, 1, row_count, settings.polar_column_count, settings.arc_deg)
    image = transform.transform_plane(centerline.volume, int(centerline.plane_indices[section]))
    row_stride, column_stride = parameters.normalization_strides
    sample = image[: extent_px + parameters.normalization_margin_px : row_stride, ::column_stride]
    low, median, high = np.percentile(sample, parameters.normalization_percentiles).tolist()
    return transform, (image - median) / (high - low or 1)


def compute_patch_costs(classifiers: list[LineClassifier], image: Floats, lines: NormalLines) -> Floats:
    """Return the (border, line, state) costs that each border's classifier gives its `lines` in the polar `image`."""
    offsets = get_strip_offsets(classifiers[0].state_count, classifiers[0].network.length)
    strips_by_border = sample_polar_image(image, lines.get_points(offsets))
    costs = [classifier.compute_cost(strips) for classifier, strips in zip(classifiers, strips_by_border, strict=True)]
    return np.stack(costs)
