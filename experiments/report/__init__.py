"""Opens reports in a browser, and measures them."""
