"""Programs that build the `lanes` kernel for one target or another. Each needs a process of its own."""

import re
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from numba import types

from hal.description import load_robot
from sim_training.physics import make_engine

SIGNATURE = (*[types.int64] * 6, types.boolean)


def this_cpu(folder):
    make_engine("lanes", load_robot("spiderpi"), 1).step()


def neon(folder):
    """Numba makes the IR for a CPU with no AVX, and LLVM takes it from there to a Raspberry Pi 4's."""
    from llvmlite import binding

    from sim_training.physics.lanes.engine import _advance_block

    _advance_block.compile(SIGNATURE)
    binding.initialize_all_targets()
    binding.initialize_all_asmprinters()
    machine = binding.Target.from_triple("aarch64-unknown-linux-gnu").create_target_machine("cortex-a72")
    module = binding.parse_assembly(
        re.sub(r'"target-\w+"="[^"]*"', "", _advance_block.inspect_llvm(SIGNATURE))
    )
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    (folder / "kernel.s").write_text(machine.emit_assembly(module))


def ptx(folder):
    """All that a first launch on an H100 does, short of loading the machine code into the driver."""
    from numba.cuda import codegen, dispatcher

    from sim_training.physics.lanes import gpu

    h100 = SimpleNamespace(compute_capability=(9, 0))
    dispatcher.get_current_device = lambda: h100
    codegen.devices.get_context = lambda: SimpleNamespace(device=h100)
    advance = gpu.make_kernel(18)
    with gpu.explaining_the_wait(gpu.event, "numba-cuda:run_pass", "GPU"):
        kernel = dispatcher._Kernel(advance.py_func, (types.int64,) * 5, **advance.targetoptions)
    (folder / "kernel.ptx").write_text(kernel.library.get_asm_str())
    (folder / "kernel.cubin").write_bytes(bytes(kernel.library.get_cubin().code))


def simulator(folder):
    """Carries on from the tables in the folder."""
    import torch

    from sim_training.physics.lanes.gpu import GpuLanes, _advance_block

    # During a launch the simulator polls its threads without pause, which would starve the compiler.
    _advance_block.compile(SIGNATURE)
    for path in folder.glob("*.npy"):
        robot, values = load_robot(path.stem), torch.from_numpy(np.load(path))
        engine = GpuLanes(robot, values.shape[1], robot.settings.physics_step, torch.device("cpu"))
        engine.table.values[:] = values
        engine.step(8)
        np.save(path, engine.table.padded.numpy())


if __name__ == "__main__":
    globals()[sys.argv[1]](Path(sys.argv[2]))
