"""The installer runs only against a made-up root, with the real systemctl and systemd-sysusers."""

import configparser
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from controller.config import load_config

SYSTEMD = Path(__file__).parents[2] / "systemd"
PYTHON_VERSION = (SYSTEMD.parent / ".python-version").read_text().strip()
CONFIG_TXT = "dtparam=audio=on\n[cm4]\notg_mode=1\n"
CMDLINE_TXT = "console=serial0,115200 console=tty1 root=PARTUUID=1234 rootwait\n"
VENDOR_UNITS = {
    "spiderpi": "SpiderPi.py",
    "keys": "hw_button_scan.py",
    "pad": "joystick.py",
    "hw_wifi": "hw_wifi.py",
}
PUPPER_UNITS = ["esp32-proxy", "robot", "web-controller", "restart_joy", "battery_monitor"]
# Stands in for Python and pip, which would take minutes and a network.
FAKE_PYTHON = """#!/bin/sh
[ "$1" = -m ] || exec echo Python VERSION.1
rm -rf "$4"
mkdir -p "$4/bin"
cp "$0" "$4/bin/python"
printf '#!/bin/sh\\ntest -e "$4" -o "$4" = --no-deps && touch "$(dirname "$0")/skitter"\\n' > "$4/bin/pip"
chmod +x "$4/bin/pip"
""".replace("VERSION", PYTHON_VERSION)
# The system's, too old for skitter. Its venv comes with a uv that "downloads" the one above.
FAKE_SYSTEM_PYTHON = """#!/bin/sh
mkdir -p "$4/bin"
ln -s /bin/true "$4/bin/pip"
cp "$(dirname "$0")/fake-uv" "$4/bin/uv"
"""
FAKE_UV = """#!/bin/sh
install -D "$DOWNLOAD" "$UV_PYTHON_BIN_DIR/python$7"
"""

pytestmark = pytest.mark.skipif(not shutil.which("systemd-sysusers"), reason="needs systemd's programs")


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def systemctl(root, *arguments):
    return subprocess.run(["systemctl", f"--root={root}", *arguments], capture_output=True, text=True).stdout


def enabled(root):
    return {
        name
        for name in [*VENDOR_UNITS, *PUPPER_UNITS, "skitter"]
        if systemctl(root, "is-enabled", name) == "enabled\n"
    }


def contents(root):
    files = (path for path in root.rglob("*") if path.is_symlink() or path.is_file())
    return {str(p.relative_to(root)): p.readlink() if p.is_symlink() else p.read_bytes() for p in files}


def install(root, *options, folder=SYSTEMD):
    command = [folder / "install.sh", "--root", root, "--python", root.parent / "python", "--user", "pi"]
    return subprocess.run([*command, *options], capture_output=True, text=True, cwd=root.parent)


@pytest.fixture
def root(tmp_path):
    root = tmp_path / "a pi's $(touch root)"
    write(root / "boot/firmware/config.txt", CONFIG_TXT)
    write(root / "boot/firmware/cmdline.txt", CMDLINE_TXT)
    write(root / "etc/passwd", "root:x:0:0::/root:/bin/sh\npi:x:1000:1000::/home/pi:/bin/sh\n")
    write(root / "etc/group", "root:x:0:\ndialout:x:20:pi\npi:x:1000:\n")
    for name, script in VENDOR_UNITS.items():
        unit = f"[Service]\nExecStart=python3 /home/pi/{script}\n[Install]\nWantedBy=multi-user.target\n"
        write(root / f"etc/systemd/system/{name}.service", unit)
    systemctl(root, "enable", "spiderpi", "keys", "hw_wifi")
    write(tmp_path / "python", FAKE_PYTHON)
    (tmp_path / "python").chmod(0o755)
    return root


def test_it_installs_the_service_and_frees_the_buses(root):
    result = install(root)
    assert result.returncode == 0, result.stderr
    assert "Reboot" in result.stdout
    assert enabled(root) == {"skitter", "hw_wifi"}
    assert (root / "opt/skitter/venv/bin/skitter").exists()
    assert (root / "boot/firmware/cmdline.txt").read_text() == "console=tty1 root=PARTUUID=1234 rootwait\n"
    config = (root / "boot/firmware/config.txt").read_text()
    assert config.startswith(CONFIG_TXT) and "[all]\nenable_uart=1\ndtparam=i2c_arm=on\n" in config
    groups = {line.split(":")[0]: line.split(":")[3] for line in (root / "etc/group").read_text().split()}
    assert groups["skitter"] == "pi" and {"dialout", "gpio", "i2c"} <= set(groups)
    assert "\nskitter:" in (root / "etc/passwd").read_text()
    assert "login1.power-off" in (root / "etc/polkit-1/rules.d/50-skitter.rules").read_text()
    assert not (root.parent / "root").exists()
    assert "[pi5]\ndtparam=uart0=on\n" in config
    settings = load_config(root / "etc/skitter/config.toml")
    assert (settings.robot, settings.board) == ("spiderpi", None)


@pytest.fixture
def pupper(root):
    """Some of this vendor's units are links into a home folder."""
    systemctl(root, "disable", *VENDOR_UNITS)
    unit = "[Service]\nExecStart=/bin/true\n[Install]\nWantedBy=multi-user.target\n"
    for name in PUPPER_UNITS:
        path = f"/{'home/pi' if name == 'robot' else 'etc/systemd/system'}/{name}.service"
        write(root / path[1:], unit)
        systemctl(root, "enable", path if name == "robot" else name)
    assert enabled(root) == set(PUPPER_UNITS)
    return root


def test_a_mini_pupper_keeps_its_proxy_and_boot_settings_and_gets_its_gait_back(pupper):
    before = contents(pupper)
    result = install(pupper)
    assert result.returncode == 0 and "Reboot" in result.stdout, result.stderr
    assert enabled(pupper) == {"skitter", "esp32-proxy", "battery_monitor"}
    assert load_config(pupper / "etc/skitter/config.toml").robot == "minipupper2"
    after = contents(pupper)
    assert all(after[name] == before[name] for name in before if name.startswith("boot"))
    assert b"Group=skitter" in after["etc/systemd/system/esp32-proxy.service.d/skitter.conf"]
    assert "Reboot" not in install(pupper).stdout and contents(pupper) == after
    assert install(pupper, "--undo").returncode == 0
    assert enabled(pupper) == set(PUPPER_UNITS)
    assert [name for name in contents(pupper) if "skitter" in name] == ["etc/skitter/config.toml"]


def test_by_default_it_downloads_a_python_of_its_own_once(pupper):
    programs = pupper.parent / "programs"
    for name, text in {"python3": FAKE_SYSTEM_PYTHON, "fake-uv": FAKE_UV}.items():
        write(programs / name, text)
        (programs / name).chmod(0o755)

    def install_with(download):
        environment = {"PATH": f"{programs}:{os.environ['PATH']}", "DOWNLOAD": download}
        return subprocess.run(
            [SYSTEMD / "install.sh", "--root", pupper], capture_output=True, env=environment
        )

    assert install_with("no network").returncode != 0 and enabled(pupper) == set(PUPPER_UNITS)
    assert install_with(pupper.parent / "python").returncode == 0 and "skitter" in enabled(pupper)
    assert (pupper / "opt/skitter/venv/bin/python").read_text() == FAKE_PYTHON
    assert install_with("no network").returncode == 0


def test_an_environment_of_another_python_is_made_anew(root):
    install(root)
    python = root / "opt/skitter/venv/bin/python"
    write(python, FAKE_PYTHON.replace(PYTHON_VERSION, "3.11"))
    assert install(root).returncode == 0 and python.read_text() == FAKE_PYTHON


def test_an_upgrade_changes_nothing_else_and_keeps_settings_and_calibration(root):
    install(root)
    write(root / "etc/skitter/config.toml", 'policy = "joists"\n')
    write(root / "var/lib/skitter/calibration.toml", "mine")
    before = contents(root)
    result = install(root)
    assert result.returncode == 0 and "Reboot" not in result.stdout
    assert contents(root) == before


def test_the_copy_in_a_wheel_installs_from_a_wheel_or_a_url(root, tmp_path):
    share = tmp_path / "venv/share/skitter"
    shutil.copytree(SYSTEMD, share / "systemd")
    write(share / "constraints.txt", "")
    write(tmp_path / "my skitter.whl", "")
    assert "name skitter's wheel or git URL with --from" in install(root, folder=share / "systemd").stderr
    shown = install(root, "--dry-run", "--from", "git+file:///skitter", folder=share / "systemd").stdout
    assert "--force-reinstall --no-deps 'skitter[pi] @ git+file://localhost/skitter'" in shown
    result = install(root, "--from", "my skitter.whl", folder=share / "systemd")
    assert result.returncode == 0 and "constraints.txt 'my skitter.whl[pi]'" in result.stdout
    assert enabled(root) == {"skitter", "hw_wifi"}
    assert install(root, "--undo", folder=share / "systemd").returncode == 0


def test_a_dry_run_shows_the_changes_and_makes_none(root):
    before = contents(root)
    shown = install(root, "--dry-run").stdout
    assert contents(root) == before
    assert "+ enable_uart=1" in shown and "disable keys.service" in shown
    install(root)
    before = contents(root)
    assert "enable keys.service" in install(root, "--undo", "--dry-run").stdout
    assert contents(root) == before


def test_undo_brings_back_what_was_there(root):
    before = contents(root)
    install(root)
    install(root)
    for _ in range(2):
        assert install(root, "--undo").returncode == 0
    after = contents(root)
    changed = {name for name in before | after if before.get(name) != after.get(name)}
    accounts = ("etc/passwd", "etc/group", "etc/shadow", "etc/gshadow", "etc/.pwd.lock")
    assert {name for name in changed if not name.startswith(accounts)} == {"etc/skitter/config.toml"}


def test_a_failed_download_leaves_the_vendors_software_running(root):
    write(root.parent / "python", FAKE_PYTHON.replace("test -e", "false"))
    assert install(root).returncode != 0
    assert enabled(root) == {"spiderpi", "keys", "hw_wifi"}
    assert (root / "boot/firmware/config.txt").read_text() == CONFIG_TXT


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--user", "nobody here"], "there is no user nobody here"),
        (["--python", "false"], f"not Python {PYTHON_VERSION}"),
        (["--root", "."], "not a Raspberry Pi's system"),
        (["--robot", "spot"], "unknown robot spot"),
        (["--robot", "minipupper2"], "there is no esp32-proxy.service"),
        (["--from", "skitter"], "neither a wheel nor a URL"),
        (["--force"], "unknown option --force"),
        (["--user"], "--user needs a value"),
    ],
)
def test_mistakes_get_one_line_before_anything_changes(root, options, cause):
    before = contents(root)
    result = install(root, *options)
    assert result.returncode == 1 and cause in result.stderr and result.stderr.count("\n") == 1
    assert contents(root) == before


def test_systemd_accepts_the_unit(tmp_path):
    # It insists that the programs exist, so point it at this environment's.
    text = (SYSTEMD / "skitter.service").read_text().replace("/opt/skitter/venv", sys.prefix)
    write(tmp_path / "skitter.service", text)
    write(tmp_path / "skitter.service.d/minipupper2.conf", (SYSTEMD / "minipupper2.conf").read_text())
    command = ["systemd-analyze", "verify", "--recursive-errors=no", tmp_path / "skitter.service"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert (result.returncode, result.stdout + result.stderr) == (0, "")


def test_the_sandbox_leaves_the_buses_and_the_mini_puppers_socket_visible():
    unit = configparser.ConfigParser()
    unit.read(SYSTEMD / "skitter.service")
    hiding = ["PrivateTmp", "PrivateDevices", "DynamicUser", "PrivateUsers", "InaccessiblePaths"]
    assert not any(setting in unit["Service"] for setting in hiding)
    assert "AF_UNIX" in unit["Service"]["RestrictAddressFamilies"]
