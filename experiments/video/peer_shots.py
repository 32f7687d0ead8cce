"""PySceneDetect's adaptive detector, with its default settings."""

import logging
from pathlib import Path


def pyscenedetect_boundaries(path: Path, **video_options: object) -> list[int]:
    """The first frame of each scene after the first, counted at the nominal rate."""
    import scenedetect

    logging.getLogger("pyscenedetect").setLevel(logging.ERROR)
    manager = scenedetect.SceneManager()
    manager.add_detector(scenedetect.AdaptiveDetector())
    manager.detect_scenes(scenedetect.open_video(str(path), **video_options))
    return [start.frame_num for start, _ in manager.get_scene_list()][1:]
