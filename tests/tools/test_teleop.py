from hypothesis import given, settings
from hypothesis import strategies as st

from tools.clients.teleop import MAX_KEY_AGE, LinkProof, Throttle, steer

FORWARD, BACK = (0.1, 0.0, 0.0), (-0.1, 0.0, 0.0)
STEERABLE = {"vx": [-0.2, 0.3], "vy": [-0.1, 0.1], "yaw_rate": [-0.5, 0.5]}
FIXED_PACE = {"vx": [0.4, 0.4], "vy": [0.0, 0.0], "yaw_rate": [0.0, 0.0]}


def ages_of_keys(delays):
    """Type a key every 30 ms over an ordered link whose delay, each way, changes every 0.3 s.

    Gives each key's true age on arrival, and whether it was believed.
    """
    link, down, up, keys = LinkProof(), [], [], []
    for step in range(30 * len(delays)):
        now, delay = step / 100, delays[step // 30]
        if link.should_ask(now):
            down.append(now + delay)
        while down and down[0] <= now:
            down.pop(0)
            up.append((now + delay, None))
        if step % 3 == 0:
            up.append((now + delay, now))
        while up and up[0][0] <= now:
            _, typed = up.pop(0)
            link.answered(now) if typed is None else keys.append((now - typed, link.is_live(now)))
    return keys


@settings(derandomize=True, deadline=None, database=None, max_examples=60)
@given(st.lists(st.sampled_from([0.0, 0.02, 0.1, 0.3, 0.6, 2.0]), min_size=5, max_size=25))
def test_no_old_key_is_ever_believed(delays):
    assert all(age <= MAX_KEY_AGE + 1e-9 for age, believed in ages_of_keys(delays) if believed)


def test_a_slow_but_steady_link_drives_and_a_stalled_one_recovers():
    assert all(believed for _, believed in ages_of_keys([0.15] * 10)[10:])
    believed = [believed for _, believed in ages_of_keys([0.01] * 3 + [8.0] + [0.01] * 35)]
    assert believed.count(False) > 200 and all(believed[-50:])


def test_a_held_key_bridges_the_repeat_delay_and_ends_soon_after_release():
    throttle = Throttle()
    throttle.press(FORWARD, 0.0)
    assert throttle.command(0.66) == FORWARD
    for repeat in range(30):
        throttle.press(FORWARD, 0.66 + repeat / 30)
    assert throttle.command(1.9) == FORWARD and throttle.command(1.95) is None


def test_a_new_direction_gets_the_repeat_delay_again():
    throttle = Throttle()
    throttle.press(FORWARD, 0.0)
    throttle.press(BACK, 0.1)
    assert throttle.command(0.75) == BACK


def test_a_backlog_of_keys_that_arrives_at_once_does_not_drive():
    throttle = Throttle()
    for key in range(60):
        throttle.press(FORWARD, 5 + key * 1e-4)
    assert throttle.command(5.01) is None


def test_steering_keeps_to_the_policys_limits():
    assert steer(STEERABLE, 1, 0, -0.5) == (0.3, 0.0, -0.25)
    assert steer(STEERABLE, -0.5, 1, 0) == (-0.1, 0.1, 0.0)
    assert steer(STEERABLE, 0, 0, 0) is None


def test_a_fixed_pace_walks_only_when_asked_forward():
    assert steer(FIXED_PACE, 0.25, 0, 0.3) == (0.4, 0.0, 0.0)
    assert steer(FIXED_PACE, -1, 0, 0) is None
    assert steer(FIXED_PACE, 0, 0, 1) is None
    assert steer(FIXED_PACE | {"yaw_rate": [-1, 1]}, -1, 0, 1) is None
