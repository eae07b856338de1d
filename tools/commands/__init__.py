"""Thin subcommands. Each imports its work when called, so that `skitter` starts quickly."""
