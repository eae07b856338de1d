"""The rig: a simulated robot on real OS devices."""
