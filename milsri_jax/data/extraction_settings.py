"""Compares the settings that features were extracted with."""

from typing import Any

import numpy as np

Extraction = dict[str, Any]

SIFTS = ("sift_dense", "sift_harris", "csift_dense", "csift_harris")
DESCRIPTORS = (*SIFTS, "idt")
KEYFRAMES = "keyframes"  # the pixels themselves, for a network to train on

_PROBE_TOLERANCE = 0.01  # on features of unit length; other hardware rounds differently


def is_histogram(extraction: Extraction | None) -> bool:
    return extraction is not None and extraction["feature"] in SIFTS


def require_same(found: Extraction, expected: Extraction, whose: str, advice: str) -> None:
    """Raises unless features made with the two are comparable. `whose` owns the expected ones."""
    for key in expected | found:
        given, own = found.get(key), expected.get(key)
        if given == own or (key == "probe" and _close(given, own)):
            continue
        difference = {
            "fingerprint": f"other weights of {expected['feature']}",
            "encoder": f"another encoder of {expected['feature']}",
            "probe": f"another function called {expected['feature']!r}",
        }.get(key, f"{key} {own}, not {given}")
        raise ValueError(f"{whose} was made with {difference}. {advice}")


def _close(one: list[float] | None, other: list[float] | None) -> bool:
    return bool(one and other and np.allclose(one, other, rtol=0, atol=_PROBE_TOLERANCE))
