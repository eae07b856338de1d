"""What `skitter train` and `skitter tasks` print."""
