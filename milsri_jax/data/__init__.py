"""The `Dataset`, one reader per format, and storage that survives a kill."""
