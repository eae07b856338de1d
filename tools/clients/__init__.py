"""What a person drives the controller with: the console, the gamepad and `skitter ctl`."""
