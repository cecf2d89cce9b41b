import pytest

from core.domain.diagnostics import Diagnostic, DiagnosticCode
from core.domain.enums import EndReason
from core.domain.parameter_names import replace_parameter_names
from core.export.messages import format_diagnostics, format_summary, format_warnings

VALUES_BY_CODE = {
    DiagnosticCode.WALL_SATURATED: {"fraction": 0.4},
    DiagnosticCode.OTHER_VESSEL: {"z": 3, "y": 35, "x": 100},
    DiagnosticCode.PIPETTE_TRIMMED: {"length_um": 12.5, "end": "start"},
    DiagnosticCode.HOT_PIXELS_CORRECTED: {"count": 3},
    DiagnosticCode.SPIKES_CORRECTED: {"count": 3},
    DiagnosticCode.SCAN_OFFSET_CORRECTED: {"offset_px": -2.5, "axis": "x"},
    DiagnosticCode.PARTLY_IMAGED_OPEN: {"imaged_fraction": 0.6},
    DiagnosticCode.PARTLY_IMAGED_COMPLETED: {"imaged_fraction": 0.6},
    DiagnosticCode.SEGMENT_END: {"end": "start", "reason": "boundary"},
    DiagnosticCode.NOTE: {"text": "A note."},
    DiagnosticCode.THICKNESS_FROM_SIDES: {"fraction": 0.3},
    DiagnosticCode.STRETCHED_LUMEN: {"height_to_width": 2},
    DiagnosticCode.FLATTENED_LUMEN: {"height_to_width": 0.5},
}


@pytest.mark.parametrize("code", DiagnosticCode)
def test_every_diagnostic_code_has_a_sentence(code):
    [sentence] = format_diagnostics([Diagnostic(code, VALUES_BY_CODE.get(code, {}), range(2, 5))])
    assert sentence.endswith(".")
    assert "`" not in replace_parameter_names(sentence)


@pytest.mark.parametrize(
    ("intervals", "expected"),
    [
        ([range(4, 5)], "Doubtful: section 5."),
        ([range(2), range(4, 5)], "Doubtful: sections 1 to 2, 5."),
        ([range(2), range(4, 5), range(6, 7), range(8, 10)], "Doubtful: 6 sections."),
    ],
)
def test_format_diagnostics_merges_intervals_of_one_code(intervals, expected):
    diagnostics = [Diagnostic(DiagnosticCode.LOW_CONFIDENCE, interval=interval) for interval in intervals]
    assert format_diagnostics(diagnostics) == [expected]


@pytest.mark.parametrize("reason", EndReason)
def test_end_reasons_share_one_sentence_that_is_no_warning(tube, reason):
    segment = tube(10, 12).with_diagnostics(
        Diagnostic(DiagnosticCode.SEGMENT_END, {"end": "end", "reason": reason}),
        Diagnostic(DiagnosticCode.SEGMENT_END, {"end": "start", "reason": EndReason.BOUNDARY}),
    )
    [sentence] = format_diagnostics(segment.diagnostics)
    if reason is EndReason.BOUNDARY:
        assert sentence == "At both ends it leaves the stack."
    else:
        assert sentence.startswith("At the start it leaves the stack, and at the end ")
    assert sentence in format_summary(segment)
    assert format_warnings(segment) == []
