"""Which extra supplies each optional library, and how to add one to this install."""

import shlex
import sys
from pathlib import Path

_MODULES = {
    "pi": "RPi",
    "sim": "PIL charset_normalizer collada llvmlite matplotlib mujoco numba pybullet trimesh",
    "train": "gymnasium onnx onnxscript rsl_rl tensorboard tensordict tomlkit torch",
    "cuda": "numba_cuda",
}
EXTRA_THAT_SUPPLIES = {module: extra for extra, modules in _MODULES.items() for module in modules.split()}
_ROOT = Path(__file__).parents[1]


def how_to_get(module: str | None) -> str | None:
    """Completes "this needs ...". None if no extra supplies the module."""
    library = (module or "").partition(".")[0]
    if not (extra := EXTRA_THAT_SUPPLIES.get(library)):
        return None
    # skitter is on no index. Given the bare name, pip keeps the installed copy and adds what it lacks.
    target = [f"skitter[{extra}]"]
    if (_ROOT / "systemd/install.sh").exists():  # A clone.
        target = ["-c", str(_ROOT / "constraints.txt"), "-e", f"{_ROOT}[{extra}]"]
    command = shlex.join([sys.executable, "-m", "pip", "install", *target])
    return f"{library}, from skitter's {extra} extra; run {command}"
