"""From video files to features: decoding, shots, keyframes and their extraction."""
