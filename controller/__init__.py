"""The loop that runs on the robot."""
