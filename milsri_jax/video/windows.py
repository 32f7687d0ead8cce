"""A view of an item's neighbours in a stream that is too long to keep."""

import collections
import itertools
from collections.abc import Iterable, Iterator, Sequence


def with_neighbours[T](
    items: Iterable[T], radius: int
) -> Iterator[tuple[Sequence[T], Sequence[T]]]:
    """Yields for each item what came before it, nearest first, and the item with what follows.

    Both hold at most `radius` neighbours, and are valid only until the next step.

    Example:
        >>> [("".join(past), "".join(ahead)) for past, ahead in with_neighbours("abcd", 2)]
        [('', 'abc'), ('a', 'bcd'), ('ba', 'cd'), ('cb', 'd')]
    """
    items = iter(items)
    past: collections.deque[T] = collections.deque(maxlen=radius)
    ahead = collections.deque(itertools.islice(items, radius + 1))
    while ahead:
        yield past, ahead
        past.appendleft(ahead.popleft())
        ahead.extend(itertools.islice(items, 1))
