"""The `milsri` command: flags in, files out."""
