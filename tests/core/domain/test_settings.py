import json
import pickle

import pytest

from core.domain.enums import MissingSide
from core.domain.methods import METHODS
from core.domain.parameter_names import replace_parameter_names
from core.domain.settings import SETTING_SPECS, Settings
from core.utils.errors import ParameterError

PRESET_OF_VERSION_0_2 = """{"method": "coupled-s-excess", "axis": "y", "seed_zyx": null, "appearance": null,
"missing_side": "open", "pipettes": "trim", "smoothness": 2.0, "min_thickness_um": 1.5, "max_thickness_um": 9.0,
"diffusion": "off", "trainer": "baum-welch", "decoder": "viterbi", "rbf_centres": 30, "polar_rows": 100,
"polar_columns": 600, "from_angle_deg": 10.0, "to_angle_deg": 200.0, "states": 41, "patch_length": 20,
"training_steps": 50}"""


def test_from_dict_reads_every_key_of_released_preset():
    values = json.loads(PRESET_OF_VERSION_0_2)
    settings = Settings.from_dict(values)
    assert {spec.key: getattr(settings, spec.name) for spec in SETTING_SPECS} == values
    assert settings.missing_side is MissingSide.OPEN
    assert Settings.from_dict(json.loads(json.dumps(settings.to_dict()))) == settings


def test_methods_list_only_existing_settings():
    listed_names = {name for method in METHODS.values() for name in method.specific_settings}
    assert listed_names <= {spec.name for spec in SETTING_SPECS}


def test_parameter_error_names_parameter_and_value_after_pickling():
    with pytest.raises(ParameterError) as raised:
        Settings(min_thickness_um=8.0, max_thickness_um=5.0)
    error = pickle.loads(pickle.dumps(raised.value))
    assert (error.parameter, error.value) == ("min_thickness_um", 8)
    assert replace_parameter_names(str(error)) == "“Thinnest wall” is 8, but must not exceed “Thickest wall” (5)."


def test_replace_parameter_names_leaves_other_text():
    assert replace_parameter_names("`a.tif`: set `pipettes=keep`") == "`a.tif`: set “Ends on a pipette” to keep"
