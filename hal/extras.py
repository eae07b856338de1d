"""How to add to this install: the extra that supplies each optional library, and the service."""

import shlex
import sys
from pathlib import Path

_MODULES = {
    "pi": "RPi",
    "sim": "PIL charset_normalizer collada llvmlite matplotlib mujoco numba pybullet trimesh",
    "train": "gymnasium onnx onnxscript pytorch_optimizer rsl_rl tensorboard tensordict tomlkit torch",
    "cuda": "numba_cuda",
}
EXTRA_THAT_SUPPLIES = {module: extra for extra, modules in _MODULES.items() for module in modules.split()}
_ROOT = Path(__file__).parents[1]
_INSTALLER = "systemd/install.sh"


def how_to_get(module: str | None) -> str | None:
    """Completes "this needs ...". None if no extra supplies the module."""
    library = (module or "").partition(".")[0]
    if not (extra := EXTRA_THAT_SUPPLIES.get(library)):
        return None
    # skitter is on no index. Given the bare name, pip keeps the installed copy and adds what it lacks.
    target = [f"skitter[{extra}]"]
    if (_ROOT / _INSTALLER).exists():  # A clone.
        target = ["-c", str(_ROOT / "constraints.txt"), "-e", f"{_ROOT}[{extra}]"]
    command = shlex.join([sys.executable, "-m", "pip", "install", *target])
    return f"{library}, from skitter's {extra} extra; run {command}"


def installer_command() -> str:
    """Only a clone's installer knows where to get skitter from."""
    if (_ROOT / _INSTALLER).exists():
        return shlex.join(["sudo", str(_ROOT / _INSTALLER)])
    packaged = Path(sys.prefix, "share/skitter", _INSTALLER)
    return shlex.join(["sudo", str(packaged), "--from", "WHEEL_OR_GIT_URL"])
