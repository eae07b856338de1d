"""Each robot's best shipped policy, scored and shown."""

import time
from contextlib import closing, suppress
from pathlib import Path

from hal.description import load_robot
from policies.policy import Policy, load_policy, untrained
from sim_training.physics.quiet_pybullet import pybullet
from sim_training.physics.table import Table
from tools.evaluation.display import progress_bar
from tools.evaluation.scene import Scene, write_animation
from tools.evaluation.trial import Conditions, run_trial

DEMOS = {
    "spiderpi": ("attic", "joists-2x4", "SpiderPi over joists"),
    "minipupper2": ("walk", "rough", "Mini Pupper 2 over rough ground"),
}
"""A policy, its course, and what there is to see."""
_ANIMATED_SECONDS = 6


def choose_demo(robot_source: str | None, policy_source: str | None) -> tuple[Policy, str, str]:
    """As in `DEMOS`. A policy of the user's is shown on the course that its training was scored on."""
    if policy_source:
        policy = load_policy(policy_source, load_robot(robot_source) if robot_source else None)
        course = policy.metadata.training.get("settings", {}).get("course") or "flat"
        return policy, course, f"{policy.robot.name} on {course}"
    robot = load_robot(robot_source or "spiderpi")
    if robot.description:
        raise untrained(robot)
    name, course, sight = DEMOS[robot.name]
    return load_policy(name, robot), course, sight


class _Window:
    """Shows a trial as it runs, and holds it back to real time."""

    def __init__(self, policy: Policy) -> None:
        self._robot = policy.robot
        self._scene: Scene | None = None
        self._began = 0.0

    def __call__(self, now: float, table: Table) -> None:
        if self._scene is None:
            self._scene = Scene(self._robot, table, window=True)
            self._began = time.monotonic() - now
        # The user may close the window at any moment; the trial then runs on unseen.
        with suppress(pybullet.error):
            self._scene.show(table)
            time.sleep(max(self._began + now - time.monotonic(), 0))

    def close(self) -> None:
        if self._scene:
            self._scene.close()


def show_first_trial(policy: Policy, conditions: Conditions, seed: int, animation: Path, view: bool) -> None:
    with progress_bar("Drawing") as on_progress:
        with closing(_Window(policy)) as window:
            walk = run_trial(policy, conditions, seed, 0, window if view else None)
        write_animation(policy.robot, walk.trace, walk.step_time, _ANIMATED_SECONDS, animation, on_progress)
