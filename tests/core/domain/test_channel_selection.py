import numpy as np
import pytest

from core.domain.channels import ChannelSelection
from core.domain.stack import Stack


@pytest.mark.parametrize("dtype", ["u1", "i1", "u2", "i2", "f4"])
def test_sum_images_does_not_overflow(dtype):
    value = 1e4 if dtype == "f4" else np.iinfo(dtype).max
    image = np.full((3, 1, 2, 2), value, dtype)
    [total] = ChannelSelection((0, 1, 2)).sum_images(Stack(image, (1, 1, 1), ""))
    assert (total == 3 * float(image.max())).all()
