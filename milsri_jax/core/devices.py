"""Two ways to use several devices: each holds some of the shots, or solves some of the lanes."""

import functools
from collections.abc import Callable
from typing import Any, Literal

import jax
import numpy as np
from jax import lax
from jax.sharding import Mesh, NamedSharding, PartitionSpec

_SHOTS = "milsri_shots"  # only `shard_rows` makes this axis, so a caller's own mesh is left alone
_LANES = "milsri_lanes"


def shard_rows(x: jax.Array, mesh: Mesh) -> jax.Array:
    """`x` divided by rows over all devices of `mesh`; rows of zeros make that come out even."""
    sharding = NamedSharding(Mesh(mesh.devices.ravel(), (_SHOTS,)), PartitionSpec(_SHOTS))
    spare = -len(x) % mesh.size
    if len(x.devices()) > 1 and not spare:
        return jax.device_put(x, sharding)
    whole = np.asarray(x)
    size = (len(x) + spare) // mesh.size

    def shard(index: Any) -> np.ndarray:
        part = whole[index]
        return part if len(part) == size else np.pad(part, ((0, size - len(part)), (0, 0)))

    return jax.make_array_from_callback((len(x) + spare, x.shape[1]), sharding, shard)


def is_sharded(x: Any) -> bool:
    """Whether `x` is, or can be treated as, a result of `shard_rows`. It may be traced."""
    mesh = jax.typeof(x).sharding.mesh
    return _SHOTS in mesh.auto_axes and len(x) % mesh.size == 0


def by_shard(
    function: Callable[..., jax.Array],
    join: int | Literal["sum", "keep"],
    x: jax.Array,
    *shared: Any,  # `shard_map` cannot take these from a closure
) -> jax.Array:
    """`function(rows, position of the first, *shared)` on each device's own rows of `x`.

    The results are joined along an axis, summed, or kept apart as the rows of a sharded array.
    """
    if not is_sharded(x):
        return function(x, 0, *shared)

    def local(rows: jax.Array, shared: Any) -> jax.Array:
        result = function(rows, lax.axis_index(_SHOTS) * len(rows), *shared)
        if isinstance(join, int):
            return lax.all_gather(result, _SHOTS, axis=join, tiled=True)
        return lax.psum(result, _SHOTS) if join == "sum" else result

    apart, whole = PartitionSpec(_SHOTS), PartitionSpec()
    return jax.shard_map(
        local,
        mesh=jax.typeof(x).sharding.mesh,
        in_specs=(apart, whole),
        out_specs=apart if join == "keep" else whole,
        check_vma=False,
    )(x, shared)


def lane_mesh(x: jax.Array, mesh: Mesh | None, lanes: int) -> Mesh | None:
    """The devices that will divide the lanes, each with a copy of `x`; None if they would not."""
    if is_sharded(x):
        return None
    platform = next(iter(x.devices())).platform
    devices = jax.local_devices(backend=platform) if mesh is None else mesh.devices.ravel()
    if min(len(devices), lanes) == 1:
        return None
    return Mesh(np.array(devices), (_LANES,))


def replicate(tree: Any, mesh: Mesh | None) -> Any:
    if mesh is None:
        return tree
    sharding = NamedSharding(mesh, PartitionSpec())
    if sharding.is_fully_addressable:
        return jax.device_put(tree, sharding)

    def put(leaf: Any) -> jax.Array:  # `device_put` would send every process's copy to the others
        return jax.make_array_from_callback(np.shape(leaf), sharding, np.asarray(leaf).__getitem__)

    return jax.tree.map(put, tree)


def divide(function: Callable[..., Any], mesh: Mesh | None, shared: Any, batch: Any) -> Any:
    """`function(*shared, *batch)`, where each device takes its part of the batch's leading axis."""
    if mesh is None:
        return function(*shared, *batch)
    join = functools.partial(lax.all_gather, axis_name=_LANES, tiled=True)
    return jax.shard_map(
        lambda shared, part: jax.tree.map(join, function(*shared, *part)),
        mesh=mesh,
        in_specs=(PartitionSpec(), PartitionSpec(_LANES)),
        out_specs=PartitionSpec(),
        check_vma=False,
    )(shared, batch)
