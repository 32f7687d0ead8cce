"""The rules, and the search over their settings."""
