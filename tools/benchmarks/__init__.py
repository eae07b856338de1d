"""What `skitter bench` times."""
