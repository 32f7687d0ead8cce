"""Neural networks in Flax, and the backbones that turn frames into features."""
