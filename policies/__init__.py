"""The policy file, and the shipped policies."""
