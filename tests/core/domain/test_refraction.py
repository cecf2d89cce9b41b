import numpy as np
import pytest

from core.domain.refraction import calibrate_stack, estimate_z_factor, parse_sample_medium
from core.domain.stack import Stack
from core.utils.errors import InputError, ParameterError


def make_stack(immersion_index, numerical_aperture=None, plane_count=4):
    image = np.zeros((1, plane_count, 4, 4))
    return Stack(image, (2, 1, 1), "a.tif", immersion_index=immersion_index, numerical_aperture=numerical_aperture)


@pytest.mark.parametrize("immersion_index", [1.0, 1.406, 1.456, 1.518])
def test_spacing_is_unknown_until_z_factor_is_set(immersion_index):
    stack = make_stack(immersion_index)
    with pytest.raises(InputError, match=r"`sample_medium`.*`z_factor`"):
        stack.get_spacing_um()
    assert calibrate_stack(stack, None, 1, None).get_spacing_um() == (2, 1, 1)


@pytest.mark.parametrize("stack", [make_stack(1.333), make_stack(None), make_stack(1.0, plane_count=1)])
def test_water_lens_unknown_lens_and_single_plane_need_no_z_factor(stack):
    assert stack.get_spacing_um() == (2, 1, 1)


@pytest.mark.parametrize(("numerical_aperture", "expected"), [(None, 1.335), (0.05, 1.335), (0.8, 1.39)])
def test_z_factor_of_air_lens_over_saline_grows_with_aperture(numerical_aperture, expected):
    stack = calibrate_stack(make_stack(1.0, numerical_aperture), None, None, parse_sample_medium("saline"))
    assert stack.z_factor == pytest.approx(expected, abs=0.002)


def test_z_factor_is_further_from_one_than_its_paraxial_limit():
    rng = np.random.default_rng(0)
    for immersion_index, sample_index, aperture_fraction in rng.uniform((1, 1.3, 0.1), (1.52, 1.56, 0.95), (200, 3)):
        stack = make_stack(immersion_index, aperture_fraction * immersion_index)
        paraxial_factor = sample_index / immersion_index
        assert np.sign(paraxial_factor - 1) * (estimate_z_factor(stack, sample_index) - paraxial_factor) > -1e-3
        assert estimate_z_factor(stack, immersion_index) == 1


def test_sample_medium_is_refused_if_lens_is_unknown():
    with pytest.raises(InputError, match="does not record its objective"):
        calibrate_stack(make_stack(None), None, None, 1.45)


@pytest.mark.parametrize(("text", "expected"), [("Saline", 1.335), ("water", 1.335), ("ECi", 1.56), ("1.47", 1.47)])
def test_parse_sample_medium_accepts_name_or_index(text, expected):
    assert parse_sample_medium(text) == expected


@pytest.mark.parametrize("text", ["soup", "nan", "0.5", "133"])
def test_parse_sample_medium_rejects_other_text(text):
    with pytest.raises(ParameterError, match="`sample_medium`"):
        parse_sample_medium(text)
