"""Score a policy through the real controller and drivers, on emulated devices in virtual time."""
