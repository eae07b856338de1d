"""setup.cfg against the real imports. .ci/wheel tests the built package."""

import configparser
import re
import shlex
import subprocess
import sys
from importlib.metadata import packages_distributions

import pytest

from hal import extras
from tests.test_imports import OURS, ROOT, imported_by

SETUP = configparser.ConfigParser()
SETUP.read(ROOT / "setup.cfg")
# These are released with another, which pins their version.
COMES_WITH = {"llvmlite": "numba", "pydantic_core": "pydantic"}


def spelled(name):
    return re.sub(r"[._]", "-", name).lower()


def listed(requirements):
    return {spelled(name) for name in re.findall(r"^[\w.-]+", requirements, re.MULTILINE)}


def test_each_import_is_declared_in_the_extra_that_its_message_names():
    suppliers = packages_distributions() | {"RPi": ["RPi.GPIO"]}
    imported = set().union(*map(imported_by, OURS - {"tests"})) - OURS - sys.stdlib_module_names
    assert {"numpy", "torch", "trimesh"} <= imported
    for module in imported | set(extras.EXTRA_THAT_SUPPLIES):
        extra = extras.EXTRA_THAT_SUPPLIES.get(module)
        declared = SETUP["options.extras_require"][extra] if extra else SETUP["options"]["install_requires"]
        names = suppliers.get(COMES_WITH.get(module, module), [module])
        assert set(map(spelled, names)) & listed(declared), module


def run_without_extras(code, *arguments, folder):
    hidden = f"import sys; sys.modules.update(dict.fromkeys({list(extras.EXTRA_THAT_SUPPLIES)}))"
    command = [sys.executable, "-c", f"{hidden}; sys.path.insert(0, {str(ROOT)!r}); {code}", *arguments]
    return subprocess.run(command, capture_output=True, text=True, cwd=folder)


@pytest.mark.parametrize(
    ("command", "extra"),
    [
        ("demo", "sim"),
        ("evaluate tripod --course flat", "sim"),
        ("robot import spot.urdf", "sim"),
        ("bench physics", "sim"),
        ("run --hal sim --socket socket", "sim"),
        ("train joists --out run", "train"),
        ("tasks", "train"),
        ("reproduce hexapod", "train"),
        ("bench train", "train"),
    ],
)
def test_a_command_names_its_missing_extra_in_one_line(command, extra, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    result = run_without_extras("from tools.cli import main; main()", *command.split(), folder=tmp_path)
    assert result.returncode == 1 and "Traceback" not in result.stderr
    assert shlex.split(result.stderr.splitlines()[-1].partition("; run ")[2])[-1] == f"{ROOT}[{extra}]"


def test_the_python_interface_names_it_too(tmp_path):
    result = run_without_extras("import skitter; skitter.make_vec", folder=tmp_path)
    assert re.search("skitter.make_vec needs .* train extra", result.stderr)


def test_outside_a_clone_the_advice_needs_no_folder(tmp_path, monkeypatch):
    monkeypatch.setattr(extras, "_ROOT", tmp_path)
    assert extras.how_to_get("RPi.GPIO").endswith(" -m pip install 'skitter[pi]'")
    assert extras.how_to_get("numpy") is None


def test_the_installer_is_named_where_this_install_has_it(tmp_path, monkeypatch):
    assert shlex.split(extras.installer_command()) == ["sudo", f"{ROOT}/systemd/install.sh"]
    monkeypatch.setattr(extras, "_ROOT", tmp_path)
    monkeypatch.setattr(sys, "prefix", "/my venv")
    packaged = "/my venv/share/skitter/systemd/install.sh"
    assert shlex.split(extras.installer_command())[:3] == ["sudo", packaged, "--from"]
