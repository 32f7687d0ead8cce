"""Scripts that measure the library. Run them from the repository's root with `python -m`."""
