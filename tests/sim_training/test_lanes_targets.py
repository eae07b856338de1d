"""The one kernel source, on Arm and on a GPU, checked without either."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numba import njit

from hal import rotations
from hal.description import load_robot
from hal.errors import SkitterError
from sim_training.physics import make_engine
from sim_training.physics.lanes.kernel import cached
from sim_training.worlds import JoistSpans, draw_joists, draw_world, training_spans

needs_nvidia_compiler = pytest.mark.skipif(sys.platform != "linux", reason="NVIDIA has no compiler for it")


def run(program, folder, **environment):
    return subprocess.run(
        [sys.executable, "-m", "tests.other_targets", program, folder],
        cwd=Path(__file__).parents[2],
        env=os.environ | environment,
        stderr=subprocess.PIPE,
        text=True,
        check=True,
    ).stderr


def test_only_the_first_run_compiles(tmp_path):
    make_engine("lanes", load_robot("spiderpi"), 1)
    assert run("this_cpu", tmp_path) == ""


def test_it_compiles_to_neon_vector_instructions(tmp_path):
    run("neon", tmp_path, NUMBA_CPU_NAME="generic")
    assembly = (tmp_path / "kernel.s").read_text()
    operands = re.findall(r"^\s+f(?:mla|mls|madd|msub|mul|add|sub|div|sqrt)\s+(\S+),", assembly, re.MULTILINE)
    vectors = [operand for operand in operands if operand.endswith(".4s")]
    assert len(vectors) > 0.98 * len(operands) > 2000
    assert not re.search(r"\bbl\s+(sqrt|rint|floor|fabs)f", assembly)


@needs_nvidia_compiler
def test_it_compiles_for_a_gpu_with_no_float64_and_says_why_it_waits(tmp_path):
    assert run("ptx", tmp_path) == "Compiling the physics kernel for this GPU. Only the first run waits.\n"
    ptx = (tmp_path / "kernel.ptx").read_text()
    assert ptx.count("fma.rn.f32") > 1000
    assert ".f64" not in ptx
    assert "alloca" not in ptx
    assert (tmp_path / "kernel.cubin").read_bytes().startswith(b"\x7fELF")


def tumbling(name, count):
    """Robots that touch floor, rough ground and joists with feet, limbs and trunk."""
    robot, rng, ids = load_robot(name), np.random.default_rng(0), np.arange(count)
    engine = make_engine("lanes", robot, count)
    spans = training_spans(robot).model_copy(update={"roughness": (0, 0.02), "regulated_share": 0.5})
    draw_world(engine.table, ids, spans, rng)
    draw_joists(engine.table, ids, JoistSpans(first=(0, 0.2), height=(0.01, 0.05), angle=(-1, 1)), rng)
    engine.reset(ids, robot.pose("stand"))
    engine.table.orientation[::3] = rotations.turn((1, 0, 0), 2.0)
    for _ in range(6):
        engine.step(8)
        engine.move(rng.uniform(robot.lower, robot.upper, (count, len(robot.links))), 0, 0.02)
    return engine


@needs_nvidia_compiler
def test_one_robot_to_a_thread_matches_the_cpu_in_the_cuda_simulator(tmp_path):
    count = 37  # More than a block of threads, and no whole number of them.
    engines = {name: tumbling(name, count) for name in ("spiderpi", "minipupper2")}
    for name, engine in engines.items():
        np.save(tmp_path / name, engine.table.values)
        engine.step(8)
    run("simulator", tmp_path, NUMBA_ENABLE_CUDASIM="1")
    for name, engine in engines.items():
        table, theirs = engine.table, np.load(tmp_path / f"{name}.npy")
        assert table.foot_force.any() and table.limb_force.any() and table.trunk_force.any()
        np.testing.assert_allclose(theirs[:, :count], table.values, rtol=2e-3, atol=2e-3)
        assert not theirs[:, count:].any()


def test_with_nowhere_to_keep_the_kernel_it_names_the_fix(monkeypatch):
    def refuse(_):
        raise PermissionError

    monkeypatch.setattr("numba.core.caching._CacheLocator.ensure_cache_path", refuse)
    with pytest.raises(SkitterError, match="set NUMBA_CACHE_DIR"):
        cached(njit, refuse)
