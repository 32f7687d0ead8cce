"""Bags, the solver, the selection and the loop: pure functions on jax and numpy alone."""
