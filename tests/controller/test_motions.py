import numpy as np
import pytest

from controller.motions import Hold


@pytest.mark.parametrize(("error", "gives"), [(0.06, 0), (0.1, 3), (0.25, 10)])
def test_a_held_joint_gives_way_a_few_times_unless_it_is_overpowered(error, gives):
    hold, target = Hold(np.zeros(1)), 0.0
    for _ in range(10):
        hold.step(0.3)
        hold.observe(0, target + error)
        if (sent := hold.step(0.0)) is not None:
            target = sent[0]
    assert target == pytest.approx(gives * (error - 0.04))
