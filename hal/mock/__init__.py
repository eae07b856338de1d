"""The devices, emulated at byte and register level. They share no protocol code with the drivers."""

from hal.mock.emulation import Emulation, emulate

__all__ = ["Emulation", "emulate"]
