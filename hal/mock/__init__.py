"""The devices, emulated at byte and register level."""
