import numpy as np

from core.imaging.plane_sample import PlaneSample


def test_plane_sample_includes_thin_vessel_between_evenly_spaced_planes():
    image = np.zeros((240, 16, 16), np.uint16)
    image[121, :, 6:9] = 60
    image[:, 3, 12:14] = 65535
    assert PlaneSample.from_image(image).planes[:, 8, 7].max() == 60
