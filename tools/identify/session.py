"""`skitter identify` from end to end."""

import shlex
from pathlib import Path

from controller.config import Config
from hal.description import load_robot
from hal.errors import SkitterError
from hal.files import write_atomically
from policies.names import shipped_policies
from policies.policy import Policy
from tools.identify.demand import demand_warnings
from tools.identify.fit import fit_servo
from tools.identify.result import (
    figure_rows,
    fitted_spans,
    judgement,
    odd_joints,
    servo_file_text,
    write_fit_page,
)
from tools.identify.run import record
from tools.identify.servo_log import ServoLog
from tools.outputs import check_output
from tools.policy_store import chosen_policy
from tools.rig.bench import open_bench
from tools.rig.owner import terminal


def check_free(out: Path, *suffixes: str) -> None:
    """Before anything moves. Another run's result is not to be lost, nor a config of the same name."""
    check_output(out, ".toml")
    for path in map(out.with_suffix, suffixes):
        if path.exists():
            raise SkitterError(f"{path} exists already; remove it, or name another --out")


def run_on_bench(config: Config, hal: str, path: Path) -> ServoLog:
    with terminal() as owner, open_bench(config, hal, owner) as bench:
        with bench.released_afterwards():
            log = record(bench)
        write_atomically(path, log.model_dump_json().encode())
        owner.say(f"The robot is limp. Wrote {path}; fitting...")
    return log


def policies_to_check(robot_name: str | None, config: Config) -> list[Policy]:
    """The one that the robot would run, then the other shipped ones, unless one was named."""
    if robot_name is None:
        return []
    robot = load_robot(robot_name)
    chosen = chosen_policy(robot, config.model_copy(update={"robot": robot_name}))
    shipped = [] if config.policy else [Policy(path, robot) for path in shipped_policies(robot_name).values()]
    return [chosen, *(policy for policy in shipped if policy.sha256 != chosen.sha256)]


def fit_and_tell(log: ServoLog, out: Path, policies: list[Policy]) -> None:
    fit, page = fit_servo(log), out.with_suffix(".html")
    robot, warnings = load_robot(log.robot) if log.robot else None, odd_joints(fit)
    if robot and not fit.poor:
        servos = robot.settings.servo.model_copy(update=fitted_spans(fit, robot))
        warnings += [warning for policy in policies for warning in demand_warnings(policy, servos)]
    write_fit_page(fit, warnings, page)
    print(judgement(fit), *(f"  {name:<16}{text}" for name, text in figure_rows(fit)), *warnings, sep="\n")
    if fit.poor:
        raise SkitterError(f"the fit is poor, so {out} was not written; {page} shows where it misses")
    if robot is None:
        print(f"Wrote {page}. This servo is not one of a robot's, so there is no file for training.")
        return
    write_atomically(out, servo_file_text(fit, robot).encode())
    name = shlex.quote(out.name)
    print(f"Wrote {out} and {page}, for the servos of {log.source or robot.name}.")
    print(f"On a PC, give skitter evaluate and skitter train: --servos {name}")
