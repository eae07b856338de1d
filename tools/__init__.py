"""The `skitter` command, and what joins training to the controller."""
