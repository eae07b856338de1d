"""Checks of the computer. `root` is where its /proc, /sys and /dev are."""

import os
import platform
import shutil
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from hal.extras import installer_command
from tools.doctor.findings import Finding, fail, ok, skip, warn

INSTALL = f"run {installer_command()}, and reboot"
HEADER_UARTS = ("ttyAMA0", "serial0", "ttyS0")
VENDOR_PROGRAMS = {"SpiderPi.py", "run_robot.py", "servo_interface", "calibrate.py"}
"""They command the servos. A Mini Pupper's proxy does not show who its clients are."""
IMPORT_RUNTIME = "import policies, onnxruntime; print(onnxruntime.__version__)"
"""`policies` switches the runtime's telemetry off."""
PATIENCE = 60


def _text(path: Path) -> str:
    with suppress(OSError):
        return path.read_text(errors="replace").strip("\0\n")
    return ""


def pi_model(root: Path) -> str:
    model = _text(root / "proc/device-tree/model")
    return model if model.startswith("Raspberry Pi") else ""


def check_system(root: Path) -> Finding:
    model = pi_model(root) or "not a Raspberry Pi"
    detail = f"{platform.system()} on {platform.machine()}, Python {platform.python_version()}, {model}"
    if sys.maxsize < 2**32:
        return fail("system", f"32-bit: {detail}", "install a 64-bit system; onnxruntime has no 32-bit build")
    return ok("system", detail)


def check_runtime(code: str = IMPORT_RUNTIME) -> Finding:
    """In a child, because a build for a newer CPU kills the process that imports it."""
    fix = f"{sys.executable} -m pip install --force-reinstall 'onnxruntime!=1.21.0'"
    try:
        child = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=PATIENCE)
    except subprocess.TimeoutExpired:
        return fail("runtime", f"onnxruntime does not load in {PATIENCE} s", fix)
    if not child.returncode:
        return ok("runtime", f"onnxruntime {child.stdout.strip()}")
    last_line = child.stderr.strip().rpartition("\n")[2]
    cause = signal.strsignal(-child.returncode) if child.returncode < 0 else last_line
    return fail("runtime", f"onnxruntime does not load: {cause}", fix)


def check_uart(root: Path, port: Path) -> Finding:
    model = pi_model(root)
    if not model or port.name not in HEADER_UARTS:
        return skip("uart", f"{port} is not a Pi's header UART")
    consoles = [word for word in _text(root / "proc/cmdline").split() if word.startswith("console=")]
    is_pi5, alias = "Pi 5" in model, (root / "dev/serial0").resolve().name
    # On a Pi 5, serial0 is normally the debug connector, and a console there does no harm.
    harmful = {"ttyAMA0", *(["serial0"] if alias == "ttyAMA0" else []), *([] if is_pi5 else HEADER_UARTS)}
    for console in consoles:
        if console.removeprefix("console=").partition(",")[0] in harmful:
            return fail(
                "uart", "a login console is on it", f"take {console} out of cmdline.txt, or {INSTALL}"
            )
    if is_pi5 and not (root / "dev/ttyAMA0").exists():
        return fail("uart", "the header's UART is off", f"add dtparam=uart0=on to config.txt, or {INSTALL}")
    if is_pi5 and port.resolve().name != "ttyAMA0":
        return fail("uart", f"{port} is not the header's UART", "take ports.serial out of the config")
    if not is_pi5 and alias != "ttyAMA0":
        fix = f"add enable_uart=1 and dtoverlay=disable-bt to config.txt, or {INSTALL}"
        return fail("uart", "ttyAMA0 leads to Bluetooth, not to the header", fix)
    return ok("uart", "on the header, with no console")


def check_access(check: str, path: Path, if_absent: str) -> Finding:
    try:
        path.stat()
    except FileNotFoundError:
        return fail(check, f"{path} does not exist", if_absent)
    except OSError as error:
        return fail(check, f"{path}: {error.strerror}", "correct its path in the config")
    if os.access(path, os.R_OK | os.W_OK):
        return ok(check, f"{path} can be opened")
    fix = INSTALL
    with suppress(KeyError):
        if path.group() != "root":
            fix = f"sudo usermod -aG {path.group()} $USER, and log in again"
    return fail(check, f"{path}: permission denied", fix)


def holders(root: Path, port: Path, by_name: bool) -> dict[int, str]:
    """The command lines of other processes that have `port` open. Only root sees other users' files."""
    device, found = str(port.resolve()), {}
    for process in root.glob("proc/[0-9]*"):
        words = _text(process / "cmdline").split("\0")
        opened = set(_open_files(process))
        serves_it = device.startswith("/dev/pts/") and any(
            name.endswith("/ptmx") for name in opened
        )  # A rig.
        program = words[:3] if Path(words[0]).name.startswith("python") else words[:1]
        is_vendors = by_name and VENDOR_PROGRAMS & {Path(word).name for word in program}
        if int(process.name) != os.getpid() and ((device in opened and not serves_it) or is_vendors):
            # Without their folders, which in a venv would fill the line.
            command = " ".join([*(Path(word).name for word in words[:2]), *words[2:]]).strip()
            found[int(process.name)] = "".join(c if c.isprintable() else " " for c in command)[:80]
    return found


def _open_files(process: Path) -> Iterator[str]:
    with suppress(OSError):
        for descriptor in (process / "fd").iterdir():
            with suppress(OSError):
                yield str(descriptor.readlink())


def check_wifi(root: Path) -> Iterator[Finding]:
    iw = shutil.which("iw", path=os.pathsep.join([*os.get_exec_path(), str(root / "usr/sbin")]))
    for name in sorted(folder.parent.name for folder in root.glob("sys/class/net/*/wireless")):
        answer = ""
        with suppress(OSError, subprocess.SubprocessError):
            if iw:
                command = [iw, "dev", name, "get", "power_save"]
                answer = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE).stdout
        if "Power save: off" in answer:
            yield ok("wi-fi", f"{name} does not save power")
        elif "Power save: on" not in answer:
            yield skip(
                "wi-fi", f"cannot tell whether {name} saves power", None if iw else "sudo apt install iw"
            )
        else:
            rule = f'ACTION=="add", SUBSYSTEM=="net", KERNEL=="{name}", RUN+="{iw} dev %k set power_save off"'
            fix = f"echo '{rule}' | sudo tee /etc/udev/rules.d/70-wifi-awake.rules, and reboot"
            if (root / "etc/NetworkManager").is_dir():
                place = "/etc/NetworkManager/conf.d/wifi-awake.conf"
                fix = f"printf '[connection]\\nwifi.powersave=2\\n' | sudo tee {place}, and reboot"
            yield warn("wi-fi", f"{name} saves power, which stalls the console", fix)
