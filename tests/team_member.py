"""One of the two processes of test_team.py. Each has a folder of its own, as on two machines."""

import signal
import sys
from contextlib import nullcontext
from pathlib import Path

import torch

from hal.errors import SkitterError
from sim_training import team as teams
from sim_training.run import Budget, Run
from tools.cli import app
from tools.training.terminal import train_with_progress

SMALL = ["env.robots=16", "ppo.rollout_ticks=8", "ppo.minibatches=2"]
UPDATE = 2 * 16 * 8


def flat(module):
    return torch.nn.utils.parameters_to_vector(module.parameters()).detach()


def take_part(team, home):
    def start(name, task="joists", *settings, **choices):
        return Run(home / name, task, assignments=[*SMALL, *settings], team=team, **choices)

    def train(run, budget):
        train_with_progress(run, budget)
        return run

    seen, run = {}, start("unbroken")
    seen["first weights"], seen["worlds"] = flat(run.learner.actor), run.learner.env._table.friction.clone()
    train(run, Budget(steps=3 * UPDATE))
    seen["weights"], seen["critic"] = flat(run.learner.actor), flat(run.learner._ppo.critic)

    run = start("broken")
    if not team.leads:
        update = run.learner.update
        run.learner.update = lambda progress: signal.raise_signal(signal.SIGINT) or update(progress)
    try:
        train(run, Budget(steps=3 * UPDATE))
    except KeyboardInterrupt:
        seen["stopped at"] = run.steps
    seen["resumed"] = flat(train(start("broken"), Budget(steps=3 * UPDATE)).learner.actor)

    run = train(start("timed"), Budget(seconds=0.3))
    seen["timed"] = run.steps, run.seconds

    learner = train(start("two phases", "pf-rt-b"), Budget(steps=4 * UPDATE)).learner
    seen["student"], seen["teacher"] = flat(learner._student), flat(learner._phase_one.actor)

    seen["by soap"] = flat(
        train(start("soap", "joists", "ppo.optimiser=soap"), Budget(steps=2 * UPDATE)).learner.actor
    )

    try:
        start("quarrel", seed=team.rank)
    except SkitterError as error:
        seen["refusal"] = str(error)
    torch.save(seen, home.with_suffix(".pt"))

    teams.join_team = lambda device: nullcontext(team)
    app(["train", "joists", f"--out={home / 'unbroken'}", f"--steps={4 * UPDATE}", "--trials=0"])


if __name__ == "__main__":
    with teams.join_team("cpu") as joined:
        take_part(joined, Path(sys.argv[1]) / str(joined.rank))
