"""The method variants that a study compares. Each is one row of its tables."""

from dataclasses import dataclass, replace

from core.domain.enums import DecoderKind, TransitionTrainer
from core.domain.methods import CNN_GRAPH_CUT, COUPLED_S_EXCESS, OPTIMAL_SURFACE, OPTIMAL_SURFACE_HMM, Method
from core.domain.settings import Settings


@dataclass(frozen=True)
class MethodVariant:
    """A method with a choice of trainer and decoder. None leaves a choice to the study's settings."""

    label: str
    """Its name in the tables and plots."""
    method: Method
    trainer: TransitionTrainer | None = None
    decoder: DecoderKind | None = None

    def apply_to_settings(self, settings: Settings) -> Settings:
        """Return `settings` with this method, trainer and decoder, and without the settings of other methods."""
        settings = settings.with_method(self.method.name)
        return replace(settings, trainer=self.trainer or settings.trainer, decoder=self.decoder or settings.decoder)


REFERENCE_VARIANT = MethodVariant("S-E training, CS-E decoding", COUPLED_S_EXCESS)
"""The method that Essa, Jones and Xie 2019 propose. The t-tests compare every other variant with it."""

VARIANTS = (
    MethodVariant("Optimal surface (oss)", OPTIMAL_SURFACE),
    MethodVariant("BW training, VT decoding", COUPLED_S_EXCESS, TransitionTrainer.BAUM_WELCH, DecoderKind.VITERBI),
    MethodVariant("VT training, VT decoding", COUPLED_S_EXCESS, TransitionTrainer.VITERBI, DecoderKind.VITERBI),
    MethodVariant("S-E training, VT decoding", COUPLED_S_EXCESS, TransitionTrainer.S_EXCESS, DecoderKind.VITERBI),
    MethodVariant("BW training, S-E decoding", COUPLED_S_EXCESS, TransitionTrainer.BAUM_WELCH, DecoderKind.S_EXCESS),
    MethodVariant("VT training, S-E decoding", COUPLED_S_EXCESS, TransitionTrainer.VITERBI, DecoderKind.S_EXCESS),
    MethodVariant("S-E training, S-E decoding", COUPLED_S_EXCESS, TransitionTrainer.S_EXCESS, DecoderKind.S_EXCESS),
    REFERENCE_VARIANT,
    MethodVariant(OPTIMAL_SURFACE_HMM.name, OPTIMAL_SURFACE_HMM),
    MethodVariant(CNN_GRAPH_CUT.name, CNN_GRAPH_CUT),
)
"""In the order of the variant axis of a study's arrays, which includes those in its cached folds."""
