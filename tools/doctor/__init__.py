"""`skitter doctor`: read-only checks of the computer and the robot."""
