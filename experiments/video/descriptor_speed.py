"""The encoders beside scikit-learn's and scikit-image's, and each feature's frames per second."""

import cProfile
import itertools
import pstats
from pathlib import Path

import jax
import numpy as np
from absl import app, flags, logging
from skimage.feature import fisher_vector
from sklearn.cluster import KMeans
from sklearn.mixture import GaussianMixture

from experiments.public_sets import DATA
from experiments.records import Row, record
from experiments.speed.measure import timed, typical
from experiments.video.splicing import fight_clip_sources
from milsri_jax.data.extraction_settings import SIFTS
from milsri_jax.data.track_files import PARTS
from milsri_jax.video import descriptors, fisher
from milsri_jax.video.clips import Job, clips
from milsri_jax.video.shots import ShotSettings
from milsri_jax.video.trajectories import trajectories
from milsri_jax.video.word_search import arranged, nearest_words

_CLIPS = flags.DEFINE_integer("clips", 8, "How many fight clips to read.")
_SCALE = flags.DEFINE_float("scale", 1.0, "Multiplies the number of words and of Gaussians.")

_SIZE = (240, 320)


def read_clips() -> list[np.ndarray]:
    paths = list(fight_clip_sources(Path(DATA.value)))
    jobs = [Job("", path) for path in paths[:: len(paths) // _CLIPS.value]]
    return [
        np.array([*c.frames.every_frame(_SIZE)])
        for j in jobs
        for c in clips(j, ShotSettings("fixed"))
    ]


def _sample(rows: np.ndarray) -> np.ndarray:
    return np.random.default_rng(0).permutation(rows)[: 2**14]


def sift_rows(name: str, pictures: list[np.ndarray]) -> tuple[Row, Row]:
    """The codebook is fitted on half of the clips, and assigns the descriptors of the rest."""
    found = [descriptors.sift_of(name, picture)[0] for picture in pictures]
    half = len(found) // 2
    fitted, x = np.concatenate(found[:half]), _sample(np.concatenate(found[half:]))
    encoder = descriptors.fit_encoder(name, _sample(fitted), int(4096 * _SCALE.value))
    words, book = np.float32(encoder["words"]), arranged(encoder["words"])
    peer = KMeans(len(words), init=words, n_init=1, max_iter=1).fit(words)
    peer.cluster_centers_, wide = words, x.astype(np.float32)
    ours, found = typical(lambda: nearest_words(x, book))
    theirs, expected = typical(lambda: peer.predict(wide))
    whole, _ = timed(lambda: [descriptors.picture_vector(name, p, book) for p in pictures])
    compared = {"job": f"words of {name}", "descriptors": len(x), "ms": 1000 * ours}
    compared |= {"peer ms": 1000 * theirs, "ratio": theirs / ours}
    agreement = {"agreement": np.mean(found == expected)}
    return compared | agreement, {"feature": name, "frames a second": len(pictures) / whole}


def track_rows(shots: list[np.ndarray]) -> tuple[Row, Row]:
    """The peer gets the same PCA and mixtures, in float32."""
    with cProfile.Profile() as profile:
        found = [np.concatenate([*trajectories(frames)]) for frames in shots]
    seconds = {key[2]: own[2] for key, own in pstats.Stats(profile).stats.items()}
    flow = sum(own for name, own in seconds.items() if "Farneback" in name) / sum(seconds.values())
    fitted, tracks = _sample(np.concatenate(found[::2])), _sample(np.concatenate(found[1::2]))
    encoder = descriptors.fit_encoder("idt", fitted, int(256 * _SCALE.value))
    on_device = jax.device_put(encoder)

    def peer_part(part: str) -> np.ndarray:
        model = GaussianMixture(descriptors.size_of(encoder), covariance_type="diag")
        model.weights_, model.means_, model.covariances_ = (
            encoder[f"{part}_{field}"] for field in fisher.Mixture._fields
        )
        model.precisions_cholesky_ = model.covariances_**-0.5
        x = (tracks[:, PARTS[part]] - encoder[f"{part}_centre"]) @ encoder[f"{part}_axes"]
        means, deviations = np.split(
            fisher_vector(x, model, improved=True)[model.n_components :], 2
        )
        return fisher.unit(np.r_[means, -deviations])

    ours, vector = typical(lambda: descriptors.track_vector([tracks], on_device))
    theirs, expected = typical(lambda: fisher.unit(np.concatenate([*map(peer_part, PARTS)])))
    whole, _ = timed(lambda: [descriptors.track_vector(trajectories(s), on_device) for s in shots])
    compared = {"job": "Fisher vector", "descriptors": len(tracks), "ms": 1000 * ours}
    compared |= {"peer ms": 1000 * theirs, "ratio": theirs / ours, "agreement": vector @ expected}
    rate = {"feature": "idt", "frames a second": sum(map(len, shots)) / whole}
    return compared, rate | {"share of tracking in optical flow": flow}


def main(_: list[str]) -> None:
    logging.set_verbosity(logging.ERROR)
    shots = read_clips()
    pictures = list(itertools.chain(*shots))[::10]
    rows = [*(sift_rows(name, pictures) for name in SIFTS), track_rows(shots)]
    for name, table in zip(("encoders", "descriptors"), zip(*rows, strict=True), strict=True):
        record(name, list(table))


if __name__ == "__main__":
    app.run(main)
