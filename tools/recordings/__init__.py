"""`skitter report` and `skitter replay`: what a recording shows."""
