"""`skitter calibrate`: the owner poses the limp robot, and the servos and the IMU are read."""
