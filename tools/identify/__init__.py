"""`skitter identify`: fit the simulator's servo to a real one."""
