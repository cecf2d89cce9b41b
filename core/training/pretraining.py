"""Trains the parts of the bundled model on phantoms: `python -m core.training.pretraining COMMAND -o FILE.h5`.

Each command replaces its own part of the initial model and keeps the rest. It imports its modules when it runs, so
that the networks can be trained on a GPU machine that lacks the decoder's libraries.
"""

import argparse
import os
from functools import partial
from pathlib import Path

import torch

from core.domain.checkpoint import Checkpoint
from core.domain.methods import CNN_GRAPH_CUT
from core.io.checkpoint_file import load_bundled_checkpoint, load_checkpoint, save_checkpoint

_BORDER_BATCH_SIZES = {"cpu": 40, "cuda": 512}
_DETECTOR_BATCH_SIZES = {"cpu": 4, "cuda": 32}
_BUFFER_BYTE_COUNTS = {"cpu": 2 * 10**9, "cuda": 30 * 10**9}
_MAX_GPU_MEMORY_FRACTION = 0.4
"""The largest fraction of the free GPU memory that the example buffer takes."""


def _load_initial_checkpoint(arguments: argparse.Namespace) -> Checkpoint:
    return load_checkpoint(arguments.initial) if arguments.initial else load_bundled_checkpoint(CNN_GRAPH_CUT)


def _select_device() -> str:
    """Return the device for training, and configure torch for it."""
    if not torch.cuda.is_available():
        return "cpu"
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.benchmark_limit = 4
    # The workers need the other cores.
    torch.set_num_threads(1)
    return "cuda"


def _run_calibrate(arguments: argparse.Namespace) -> None:
    from core.training.border_calibration import CalibrationParameters, calibrate_borders

    parameters = CalibrationParameters(phantom_count=arguments.phantoms or CalibrationParameters.phantom_count)
    checkpoint = calibrate_borders(_load_initial_checkpoint(arguments), parameters)
    save_checkpoint(checkpoint, arguments.output)
    print(dict(checkpoint.calibration))


def _run_borders(arguments: argparse.Namespace) -> None:
    from core.training.border_pretraining import BorderPretrainingParameters, pretrain_borders
    from core.training.example_stream import StreamParameters

    device = _select_device()
    buffer_byte_count = _BUFFER_BYTE_COUNTS[device]
    if device == "cuda":
        free_byte_count, _ = torch.cuda.mem_get_info()
        buffer_byte_count = min(buffer_byte_count, int(_MAX_GPU_MEMORY_FRACTION * free_byte_count))
    parameters = BorderPretrainingParameters(
        duration_s=60 * arguments.minutes,
        device=device,
        batch_size=arguments.batch or _BORDER_BATCH_SIZES[device],
        stream=StreamParameters(worker_count=arguments.workers, buffer_byte_count=buffer_byte_count),
        first_seed=arguments.first_seed,
        rate_factors=tuple(arguments.rate_factors),
    )
    save = partial(save_checkpoint, path=arguments.output)
    pretrain_borders(_load_initial_checkpoint(arguments), parameters, save, resume=bool(arguments.initial))


def _run_detector(arguments: argparse.Namespace) -> None:
    from core.training.detector_pretraining import DetectorPretrainingParameters, pretrain_detector

    device = _select_device()
    parameters = DetectorPretrainingParameters(
        duration_s=60 * arguments.minutes,
        device=device,
        batch_size=arguments.batch or _DETECTOR_BATCH_SIZES[device],
        rate_factors=tuple(arguments.rate_factors),
    )
    save = partial(save_checkpoint, path=arguments.output)
    pretrain_detector(_load_initial_checkpoint(arguments), parameters, save, resume=bool(arguments.initial))


def _create_parser() -> argparse.ArgumentParser:
    files = argparse.ArgumentParser(add_help=False)
    files.add_argument("-o", "--output", type=Path, required=True)
    files.add_argument("--initial", type=Path, help="the model to continue from")

    training = argparse.ArgumentParser(add_help=False, parents=[files])
    training.add_argument("--minutes", type=float, required=True, help="the duration; the model is saved every minute")
    training.add_argument("--batch", type=int, help="the number of examples in a step")
    training.add_argument(
        "--rate-factors",
        type=float,
        nargs=2,
        default=(1, 0),
        metavar=("START", "END"),
        help="the factors between which the learning rates fall",
    )

    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True)
    calibrate = commands.add_parser("calibrate", parents=[files], help="fit the transitions and the confidence")
    calibrate.add_argument("--phantoms", type=int, help="the number of phantoms to solve")
    calibrate.set_defaults(run=_run_calibrate)
    borders = commands.add_parser("borders", parents=[training], help="train the emission network")
    default_worker_count = max(1, (os.cpu_count() or 1) - 2)
    borders.add_argument("--workers", type=int, default=default_worker_count, help="processes that render phantoms")
    borders.add_argument("--first-seed", type=int, help="by default, the first seed that --initial has not seen")
    borders.set_defaults(run=_run_borders)
    detector = commands.add_parser("detector", parents=[training], help="train the detector")
    detector.set_defaults(run=_run_detector)
    return parser


def main() -> None:
    arguments = _create_parser().parse_args()
    arguments.run(arguments)


if __name__ == "__main__":
    main()
