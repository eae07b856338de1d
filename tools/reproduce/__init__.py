"""Retrain a thesis, and report our figures beside its own."""
