"""The Raspberry Pi's own health, and switching it off."""

import subprocess
from pathlib import Path

from hal.devices import DeviceError, HostHealth

POWER_OFF = ("systemctl", "--no-ask-password", "poweroff")


class PiHost:
    """A flag that this kernel does not offer reads as healthy."""

    def __init__(self, sysfs: Path = Path("/sys"), power_off: tuple[str, ...] = POWER_OFF) -> None:
        monitors = sysfs.glob("class/hwmon/*/name")
        supply = next((name.parent for name in monitors if name.read_text().strip() == "rpi_volt"), None)
        self._undervoltage = supply / "in0_lcrit_alarm" if supply else None
        self._millicelsius = next(sysfs.glob("class/thermal/thermal_zone0/temp"), None)
        self._power_off = power_off

    def health(self) -> HostHealth:
        try:
            return HostHealth(
                undervoltage=bool(self._undervoltage and int(self._undervoltage.read_text())),
                celsius=int(self._millicelsius.read_text()) / 1000 if self._millicelsius else None,
            )
        except OSError as error:
            raise DeviceError(f"cannot read {error.filename}: {error.strerror}") from None

    def power_off(self) -> None:
        try:
            subprocess.run(self._power_off, check=True, capture_output=True, text=True, timeout=5)
        except subprocess.CalledProcessError as error:
            raise DeviceError(f"cannot shut the Pi down: {' '.join(error.stderr.split())}") from None
        except (OSError, subprocess.TimeoutExpired) as error:
            raise DeviceError(f"cannot shut the Pi down: {error}") from None
