"""Bags of scikit-learn's handwritten digits (Alpaydin and Kaynak, UCI), and a small encoder."""

import flax.linen as nn
import jax
import numpy as np
from sklearn.datasets import load_digits

SHOTS = 8


class Encoder(nn.Module):
    width: int = 32

    @nn.compact
    def __call__(self, pixels: jax.Array) -> jax.Array:
        return nn.Dense(self.width)(nn.relu(nn.Dense(128)(pixels)))


class Digits:
    """Two thirds of the images for training, and the rest for testing."""

    def __init__(self, test: bool = False) -> None:
        pixels, digits = load_digits(return_X_y=True)
        own = (np.arange(len(digits)) % 3 == 0) == test
        self._pixels, self._digits = (pixels[own] / 8 - 1).astype(np.float32), digits[own]

    def bags(
        self, rng: np.random.Generator, count: int, digit: int
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Images [V, S, 64], their mask, and labels: every other bag has `digit` once or twice."""
        labels = np.arange(count) % 2
        shown = np.arange(SHOTS) < (labels * rng.integers(1, 3, count))[:, None]
        wanted = self._digits == digit
        picks = (rng.choice(np.flatnonzero(kind), shown.shape) for kind in (wanted, ~wanted))
        mask = np.arange(SHOTS) < rng.integers(4, SHOTS + 1, (count, 1))
        return self._pixels[np.where(shown, *picks)], mask, labels
