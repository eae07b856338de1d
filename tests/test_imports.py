"""Which package may import which, and what the robot's side may never need."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

import skitter

ROOT = Path(__file__).parents[1]
OURS = {"hal", "policies", "controller", "sim_training", "tools", "skitter", "tests"}
HEAVY = {
    "torch",
    "numba",
    "llvmlite",
    "mujoco",
    "pybullet",
    "scipy",
    "onnx",
    "rsl_rl",
    "tensordict",
    "matplotlib",
}
MAY_IMPORT = {
    "hal": set(),
    "policies": {"hal"},
    "controller": {"hal", "policies"},
    "sim_training": {"hal", "policies"} | HEAVY,
}


def imported_by(package):
    names = set()
    for path in (ROOT / package).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                names |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                names.add(node.module)
    return {name.partition(".")[0] for name in names} - {package}


def loaded_by(modules):
    code = f"import sys, {modules}; print(*{{name.partition('.')[0] for name in sys.modules}})"
    return set(subprocess.check_output([sys.executable, "-c", code], text=True, cwd=ROOT).split())


@pytest.mark.parametrize("package", MAY_IMPORT)
def test_a_package_imports_only_what_it_may(package):
    assert imported_by(package) & (OURS | HEAVY) <= MAY_IMPORT[package]


def test_the_robots_commands_load_no_torch_numba_or_simulator():
    recordings = "tools.recordings.report, tools.recordings.replay"
    assert not loaded_by(f"tools.cli, tools.run, tools.clients.console, {recordings}, skitter") & HEAVY


def test_the_command_starts_on_typer_and_the_standard_library_alone():
    assert not loaded_by("tools.cli") & {"numpy", "pydantic", "rich", "asyncio"}


def test_doctor_and_calibrate_start_even_if_the_runtime_cannot_load():
    assert not loaded_by("tools.cli, tools.doctor.examine, tools.calibrate.command") & {*HEAVY, "onnxruntime"}


def test_the_demo_loads_no_torch():
    engines = "sim_training.physics.mujoco_engine, sim_training.physics.pybullet_engine"
    modules = f"tools.evaluation.demo, tools.evaluation.display, {engines}"
    assert not loaded_by(modules) & {"torch", "onnx", "rsl_rl", "tensordict"}


def test_every_documented_name_exists():
    assert all(getattr(skitter, name).__name__ == name for name in skitter.__all__)
