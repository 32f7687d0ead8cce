"""MIL-SRI inside larger JAX programs. Run one with `python -m examples.NAME`."""
