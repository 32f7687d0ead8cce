"""Videos as bags of shots, packed into one matrix."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from milsri_jax.core import checks, devices
from milsri_jax.core.features import (
    aligned_empty,
    first_fault,
    fits_device,
    storage_dtype,
    to_device,
)
from milsri_jax.core.rows import unscaled


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Bags:
    """V videos of up to S shots each, as R rows of D features. A pytree.

    Features are never padded to a common length unless they arrive so; only scalars are.

    Example:
      >>> bags = Bags.from_list([[[1.0], [2.0]], [[3.0]]])
      >>> bags.to_padded(bags.features[:, 0]).tolist()
      [[1.0, 2.0], [3.0, 0.0]]
    """

    features: jax.Array  # [R, D]
    valid: jax.Array  # [R] bool, False on padding
    bag_of_row: jax.Array  # [R] int32, ascending
    starts: jax.Array  # [V] int32, each bag's first row
    spans: jax.Array  # [V] int32, its rows, padding included
    lengths: jax.Array  # [V] int32, its real shots
    max_span: int = dataclasses.field(metadata={"static": True})  # S

    def __len__(self) -> int:
        return len(self.starts)

    @property
    def dim(self) -> int:
        return self.features.shape[-1]

    @classmethod
    def from_list(cls, bags: Sequence[Any], *, names: Sequence[str] | None = None) -> "Bags":
        """Copies one [n, D] array per video. `names` are for error messages."""
        arrays = [_as_array(bag, i, names) for i, bag in enumerate(bags)]
        if not arrays:
            raise ValueError("There are no bags.")
        lengths = np.array([len(array) if array.ndim else 1 for array in arrays])
        _reject_empty(lengths, names)
        for i, array in enumerate(arrays):
            if array.ndim != 2:
                raise ValueError(
                    f"{_name(i, names)} has shape {list(array.shape)}; expected [shots, features]."
                )
            if array.shape[1] != arrays[0].shape[1]:
                raise ValueError(
                    f"{_name(i, names)} has {array.shape[1]} features per shot, but the first has "
                    f"{arrays[0].shape[1]}. Extract all videos with the same network."
                )
        dtype = jnp.result_type(*{storage_dtype(array.dtype) for array in arrays})
        features = aligned_empty((int(lengths.sum()), arrays[0].shape[1]), dtype)
        with np.errstate(over="ignore"):
            np.concatenate(arrays, out=features, casting="unsafe")
        return cls.from_packed(features, lengths, names=names)

    @classmethod
    def from_packed(
        cls, features: Any, lengths: Any, *, names: Sequence[str] | None = None
    ) -> "Bags":
        """Wraps [R, D] rows, each video's together, with concrete `lengths` [V].

        A JAX array is not copied. On a CPU, nor is a memory map or another 64-byte aligned NumPy
        array, so do not write to it afterwards.
        """
        lengths = np.asarray(lengths)
        if lengths.ndim != 1 or not len(lengths):
            raise ValueError(f"lengths has shape {list(lengths.shape)}; expected [videos].")
        _reject_empty(lengths, names)
        checks.count("lengths", lengths)
        features = to_device(features)
        if lengths.sum() != len(features):
            raise ValueError(
                f"lengths add up to {lengths.sum()} shots, but features has {len(features)} rows."
            )
        spans = lengths.astype(np.int32)
        bag_of_row = np.repeat(np.arange(len(spans), dtype=np.int32), spans)
        starts = np.cumsum(spans, dtype=np.int32) - spans
        layout = {"bag_of_row": bag_of_row, "starts": starts, "spans": spans, "lengths": spans}
        layout = jax.device_put(layout | {"valid": np.ones(len(features), bool)})
        return cls(features, max_span=int(spans.max()), **layout)._checked(names)

    @classmethod
    def from_padded(cls, features: Any, mask: Any) -> "Bags":
        """Flattens [V, S, D] with a [V, S] mask; padding may hold NaN. Works under `jit`."""
        features = to_device(features, ("videos", "shots", "features"))
        mask = checks.as_flags("mask", mask)
        checks.shape("mask", mask, features.shape[:2])
        if isinstance(mask, np.ndarray):
            _reject_empty(mask.sum(1), None)
        return _flatten(features, mask)._checked(None)

    def shard(self, mesh: jax.sharding.Mesh) -> "Bags":
        """The same bags with their features divided by shots over all devices of `mesh`.

        The last bag gains a few rows of padding if the shots do not divide evenly.
        """
        features = devices.shard_rows(self.features, mesh)
        spare = (0, len(features) - len(self.valid))
        spans = np.array(self.spans)
        spans[-1] += spare[1]
        layout = {
            "valid": np.pad(self.valid, spare),
            "bag_of_row": np.pad(self.bag_of_row, spare, "edge"),
            "starts": self.starts,
            "spans": spans,
            "lengths": self.lengths,
        }
        layout = devices.replicate(layout, features.sharding.mesh)  # type: ignore[attr-defined]
        return Bags(features, max_span=int(spans.max()), **layout)

    def of_means(self) -> "Bags":
        """Bags of one row each: the mean of the video's shots."""
        return _of_means(self)

    def row_index(self, bag: jax.Array, width: int) -> jax.Array:
        """The rows of each `bag`, [N, width], with R for padding and for bags past the end."""
        offset = jnp.arange(width, dtype=jnp.int32)
        inside = offset < self.spans.at[bag].get(mode="fill", fill_value=0)[:, None]
        index = self.starts.at[bag].get(mode="clip")[:, None] + offset
        return jnp.where(inside & self.valid.at[index].get(mode="clip"), index, len(self.valid))

    def to_padded(self, values: Any, fill: float = 0) -> jax.Array:
        """Maps [..., R] to [..., V, S]."""
        values = jnp.asarray(values)
        checks.shape("values", values, (*values.shape[:-1], len(self.valid)))
        index = self.row_index(jnp.arange(len(self)), self.max_span)
        return values.at[..., index].get(mode="fill", fill_value=fill)

    def sum(self, values: jax.Array) -> jax.Array:  # [R, ...] -> [V, ...]
        return jax.ops.segment_sum(values, self.bag_of_row, len(self), indices_are_sorted=True)

    def max(self, values: jax.Array) -> jax.Array:  # [R, ...] -> [V, ...]
        return jax.ops.segment_max(values, self.bag_of_row, len(self), indices_are_sorted=True)

    def _checked(self, names: Sequence[str] | None) -> "Bags":
        if fault := first_fault(self.features):
            row, problem = fault
            bag = int(self.bag_of_row[row])
            raise ValueError(f"{_name(bag, names)}, shot {row - int(self.starts[bag])}: {problem}")
        return self


def spread_if_large(bags: Bags, mesh: jax.sharding.Mesh | None) -> Bags:
    """Shards features that are too large for one accelerator, if they fit on all of `mesh`."""
    mesh = jax.sharding.Mesh(np.array(jax.local_devices()), "all") if mesh is None else mesh
    size = bags.features.nbytes
    spread = not fits_device(size) and fits_device(size // mesh.size)
    return bags.shard(mesh) if spread and not devices.is_sharded(bags.features) else bags


def check_bags(bags: Any) -> None:
    if not isinstance(bags, Bags):
        raise TypeError(
            f"Expected Bags, but got {type(bags).__name__}. Wrap one array per video with "
            "Bags.from_list, or pass a dataset's .bags."
        )


@jax.jit
def _of_means(bags: Bags) -> Bags:
    def add(sums: jax.Array, chunk: jax.Array, number: jax.Array) -> jax.Array:
        return sums.at[number - 1].add(chunk, mode="drop", wrap_negative_indices=False)

    numbers = jnp.where(bags.valid, bags.bag_of_row + 1, 0)
    sums = unscaled(bags.features).accumulate(add, (len(bags), bags.dim), numbers)
    videos = jnp.arange(len(bags), dtype=jnp.int32)
    real, ones = bags.lengths > 0, jnp.ones_like(videos)
    means = sums / jnp.maximum(bags.lengths, 1)[:, None]
    return Bags(means, real, videos, videos, ones, real.astype(jnp.int32), 1)


@jax.jit
def _flatten(features: jax.Array, mask: jax.Array) -> Bags:
    videos, shots, dim = features.shape
    bag = jnp.arange(videos, dtype=jnp.int32)
    return Bags(
        features=jnp.where(mask[..., None], features, 0).reshape(-1, dim),
        valid=mask.ravel(),
        bag_of_row=jnp.repeat(bag, shots),
        starts=bag * shots,
        spans=jnp.full_like(bag, shots),
        lengths=jnp.sum(mask, 1, dtype=jnp.int32),
        max_span=shots,
    )


def _name(bag: int, names: Sequence[str] | None) -> str:
    return f"Bag {bag}" if names is None else f"Video {str(names[bag])!r}"


def _as_array(shots: Any, bag: int, names: Sequence[str] | None) -> np.ndarray:
    try:
        return np.asarray(shots)
    except ValueError:
        raise ValueError(f"{_name(bag, names)} has rows of different lengths.") from None


def _reject_empty(lengths: np.ndarray, names: Sequence[str] | None) -> None:
    if np.any(lengths == 0):
        empty = _name(int(np.argmax(lengths == 0)), names)
        raise ValueError(f"{empty} is empty. Every bag needs a shot; leave this one out.")
