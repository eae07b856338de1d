"""HTML pages and their charts, with nothing but NumPy."""
