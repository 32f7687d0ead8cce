"""Experiments on video files: shot detection, and from videos to events."""
