"""The registry of segmentation methods. Settings, flags, forms, training and the methods paragraph all read it.

Code is named by entry point, as `module:attribute`. The window can therefore list the methods without importing
torch, and segmenting does not import training.
"""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Method:
    name: str
    """Its value of `Settings.method`, and its key in files."""
    description: str
    """A noun phrase for the methods paragraph. `{citation}` stands for the number of `reference`."""
    reference: str
    implementation: str
    """The entry point of a class that implements `core.segmentation.method.SegmentationMethod`."""
    trainer: str | None = None
    """The entry point of a `core.training.trainer.Trainer`. A method without one needs no checkpoint."""
    bundled_checkpoint: str | None = None
    """The name of the checkpoint file in `resources`. Training fine-tunes it, and is validated against it."""
    specific_settings: tuple[str, ...] = ()
    """The fields of `Settings` that it uses, besides those that every method uses."""
    diffuses_by_default: bool = True
    supports_per_border_channels: bool = False
    has_calibrated_confidence: bool = False
    """Whether its confidence is a probability, instead of a relative score."""


_ESSA_2019 = (
    "Essa E, Jones J-L, Xie X (2019). Coupled s-excess HMM for vessel border tracking and segmentation. "
    "International Journal for Numerical Methods in Biomedical Engineering."
)
_HMM_SETTINGS = ("trainer", "decoder", "rbf_center_count", "state_count")

CNN_GRAPH_CUT = Method(
    name="tuned",
    description="a coupled s-excess hidden Markov model {citation} with emissions from a fully convolutional network",
    reference=_ESSA_2019,
    implementation="core.segmentation.cnn_graph_cut:CnnGraphCut",
    trainer="core.training.fine_tuning:fine_tune_networks",
    bundled_checkpoint="tuned.h5",
    specific_settings=("appearance", "missing_side", "pipettes", "training_step_count"),
    diffuses_by_default=False,
    supports_per_border_channels=True,
    has_calibrated_confidence=True,
)
COUPLED_S_EXCESS = Method(
    name="coupled-s-excess",
    description="the coupled s-excess hidden Markov model with a patch classifier {citation}",
    reference=_ESSA_2019,
    implementation="core.segmentation.published.coupled_s_excess:CoupledSExcess",
    trainer="core.training.coupled_s_excess:train_coupled_s_excess",
    specific_settings=(
        *_HMM_SETTINGS,
        "polar_row_count",
        "polar_column_count",
        "from_angle_deg",
        "to_angle_deg",
        "patch_length",
        "training_step_count",
    ),
)
OPTIMAL_SURFACE_HMM = Method(
    name="oss-hmm",
    description="an optimal surface that a hidden Markov model then refines {citation}",
    reference="Jones J-L, Essa E, Xie X (2015). Automatic segmentation of lymph vessel wall using optimal surface "
    "graph cut and hidden Markov models. IEEE Engineering in Medicine and Biology Conference. "
    "doi:10.1109/EMBC.2015.7318878",
    implementation="core.segmentation.published.optimal_surface:OptimalSurfaceHmm",
    trainer="core.training.oss_hmm:train_oss_hmm",
    specific_settings=_HMM_SETTINGS,
)
OPTIMAL_SURFACE = Method(
    name="oss",
    description="optimal surface segmentation of edge costs {citation}",
    reference="Li K, Wu X, Chen DZ, Sonka M (2006). Optimal surface segmentation in volumetric images: a "
    "graph-theoretic approach. IEEE Transactions on Pattern Analysis and Machine Intelligence 28(1).",
    implementation="core.segmentation.published.optimal_surface:OptimalSurface",
)

METHODS = {method.name: method for method in (CNN_GRAPH_CUT, COUPLED_S_EXCESS, OPTIMAL_SURFACE_HMM, OPTIMAL_SURFACE)}
DEFAULT_METHOD = CNN_GRAPH_CUT
