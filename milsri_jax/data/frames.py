"""Places rows of precomputed features in their videos."""

import numpy as np

from milsri_jax.core import checks
from milsri_jax.data.dataset import Dataset


def with_stride(data: Dataset, stride: int) -> Dataset:
    """`data` with each row covering `stride` frames. Its times are then frame numbers too."""
    stride = checks.one_count("stride", stride)
    if data.shot_times is not None or data.shot_frames is not None:
        raise ValueError("This data knows the times of its shots, so it takes no stride.")
    bags = data.bags
    position = np.arange(len(bags.valid)) - np.asarray(bags.starts)[np.asarray(bags.bag_of_row)]
    frames = stride * np.stack([position, position + 1], 1)
    return data.replace(shot_times=frames, shot_frames=frames)
