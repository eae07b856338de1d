"""Score and show a policy, through the real controller and drivers on emulated devices."""
