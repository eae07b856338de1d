"""Each row of the table in docs/safety.md: the outcome, and the reaction time in ticks at 25 Hz."""

import math

import numpy as np
import pytest

from controller.status import Refused, State
from policies.policy import load_policy
from tests.controller.harness import DRIVER, ROBOT, joint, running
from tests.policy_files import write_policy

EVERY_JOINT = pytest.mark.parametrize("name", ROBOT.joint_names)


@pytest.fixture
async def walking(swinging_policy):
    async with running(swinging_policy) as robot:
        await robot.walk()
        yield robot


async def assert_walks_on(robot, ticks):
    """No stop, no alarm, no tick without a move, and the policy's memory counts on."""
    start = len(robot.ticks)
    await robot.run(ticks)
    assert [event for tick in robot.ticks[start:] for event in tick.events] == []
    memory = [tick.inference.state[0] for tick in robot.ticks[start - 1 :]]
    assert set(np.diff(memory)) == {1}
    assert robot.status.clamps == robot.status.missed_ticks == 0


async def assert_sits_within(robot, ticks, reason):
    assert await robot.until(State.SITTING) <= ticks
    assert reason in robot.status.fault
    assert robot.status.last_stop == robot.status.fault
    await robot.until(State.FAULT)
    assert reason in robot.status.fault
    await assert_stays_limp(robot)


async def assert_stays_limp(robot):
    moves = robot.servos.moves_heard
    await robot.run(10)
    assert robot.servos.moves_heard == moves
    assert not any(on for index, on in enumerate(robot.servos.holding) if index not in robot.servos.dead)
    with pytest.raises(Refused, match="latched"):
        robot.controller.stand()


@pytest.mark.parametrize(("fault", "value"), [("loss", 0.05), ("corruption", 0.05), ("echo", True)])
async def test_a_noisy_bus_changes_nothing(walking, fault, value):
    setattr(walking.wire, fault, value)
    await assert_walks_on(walking, 500)
    readings = [reading for tick in walking.ticks[-500:] for reading in tick.servo_readings]
    assert len(readings) > 1200
    assert all(11 < value <= 12.6 for _, quantity, value in readings if quantity == "volts")


async def test_a_late_reply_is_not_taken_for_the_next_servos(walking):
    walking.servos.celsius[:] = 30 + np.arange(18)
    usual = walking.wire.reply_delay
    for delay in np.linspace(0.004, 0.02, 17):
        walking.wire.reply_delay = delay
        await assert_walks_on(walking, 1)
        walking.wire.reply_delay = usual
        await assert_walks_on(walking, 2)
    for name, quantity, value in (reading for tick in walking.ticks[-51:] for reading in tick.servo_readings):
        assert quantity != "celsius" or value == 30 + joint(name)


async def test_replies_that_are_always_late_count_as_silence(walking):
    walking.wire.reply_delay = 0.05
    await assert_sits_within(walking, 13, "no servo answers")


async def test_a_cut_bus_blames_no_single_servo(walking):
    walking.servos.dead.update(range(18))
    await assert_sits_within(walking, 13, "no servo answers")
    assert walking.status.warnings == ()


@EVERY_JOINT
async def test_a_dead_servo_is_named(walking, name):
    walking.servos.dead.add(joint(name))
    await assert_sits_within(walking, 18, f"{name} does not answer")
    others = np.arange(18) != joint(name)
    assert walking.body.joint_angles()[others] == pytest.approx(ROBOT.pose("sit")[others], abs=0.003)


async def test_a_servo_that_drops_out_briefly_changes_nothing(walking):
    walking.servos.dead.add(4)
    await assert_walks_on(walking, 7)
    walking.servos.dead.clear()
    await assert_walks_on(walking, 50)


async def test_an_unplugged_port_ends_limp_when_it_comes_back(walking):
    walking.wire.unplugged = True
    assert await walking.until(State.FAULT) == 4
    assert walking.status.fault == "the servo port failed (Input/output error)"
    with pytest.raises(Refused, match="servo port"):
        walking.controller.reset()
    walking.wire.unplugged = False
    await walking.run()
    await assert_stays_limp(walking)
    walking.controller.reset()
    await walking.walk()


async def test_one_failed_write_changes_nothing(walking):
    walking.wire.unplugged = True
    await assert_walks_on(walking, 1)
    walking.wire.unplugged = False
    await assert_walks_on(walking, 20)


@EVERY_JOINT
async def test_a_hot_servo_is_named(walking, name):
    await walking.run(joint(name) * 5 % 36)  # Anywhere in the round of reads.
    walking.servos.celsius[joint(name)] = 73
    await assert_sits_within(walking, 38, f"{name} is too hot")
    assert walking.status.hottest_joint == name


async def test_a_warm_servo_only_warns(walking):
    walking.servos.celsius[0] = 67
    await walking.run(80)
    assert walking.status.state is State.WALKING
    assert walking.status.warnings == ("left_front_coxa is getting hot (67 C)",)


async def test_a_servo_that_cut_out_stays_limp_as_it_cools(walking):
    walking.servos.celsius[5] = 90
    await walking.until(State.FAULT)
    walking.wire.loss = 1  # It misses the first orders to go limp, so only a repeat can reach it.
    walking.servos.hear(ROBOT.servo_ids[5], 1, bytes([244, 1, 0, 0]), walking.clock.now())
    await walking.run(3)
    walking.wire.loss = 0
    await walking.run(1)
    walking.servos.celsius[5] = 65
    await walking.run(40)
    await assert_stays_limp(walking)
    with pytest.raises(Refused, match="let it cool to 60 C"):
        walking.controller.reset()
    walking.servos.celsius[5] = 55
    await walking.run(40)
    walking.controller.reset()
    assert walking.status.state is State.LIMP


@EVERY_JOINT
async def test_a_stalled_servo_is_named(walking, name):
    blocked = max(ROBOT.pose("stand")[joint(name)] - 0.65, ROBOT.lower[joint(name)] - 0.1)
    walking.body.obstruct(joint(name), upper=blocked)
    await assert_sits_within(walking, 58, f"{name} is stalled")


async def test_a_joint_jammed_in_the_middle_of_its_swing_is_stalled(walking):
    walking.body.obstruct(0, lower=0, upper=0)
    await assert_sits_within(walking, 110, "left_front_coxa is stalled")


async def test_legs_that_are_blocked_for_a_second_at_a_time_raise_no_alarm(walking):
    for _ in range(5):
        walking.body.obstruct(1, upper=-0.7)
        await assert_walks_on(walking, 25)
        walking.body.obstruct(1)
        await assert_walks_on(walking, 5)


async def test_a_gait_in_step_with_the_reads_is_not_a_stall(tmp_path):
    """A joint is read every ninth tick. This gait repeats as often, and lags far each time."""
    policy = load_policy(write_policy(tmp_path / "p.onnx"))
    policy.step = lambda _, state: (
        policy.start_pose + 0.4 * math.sin(math.tau * state[0] / 9),
        state + 1,
    )
    async with running(policy) as robot:
        await robot.walk()
        await assert_walks_on(robot, 200)


async def test_scattered_i2c_errors_change_nothing(walking):
    before = walking.ticks[-1].attitude
    walking.emulation.imu.error_rate = 0.05
    await assert_walks_on(walking, 500)
    assert max(np.abs(tick.attitude - before).max() for tick in walking.ticks[-500:]) < 0.01


async def test_a_silent_imu(walking):
    walking.emulation.imu.error_rate = 1
    await assert_sits_within(walking, 10, "IMU does not answer")
    walking.emulation.imu.error_rate = 0
    await walking.run(25)
    walking.controller.reset()
    await walking.walk()


async def test_a_browned_out_imu_is_set_up_again_on_the_move(walking):
    walking.emulation.imu.brown_out()
    await assert_walks_on(walking, 1)
    stale = walking.ticks[-1].accel
    assert await walking.until(lambda: walking.ticks[-1].accel is not stale) <= 2
    await assert_walks_on(walking, 20)
    assert np.linalg.norm(walking.ticks[-1].accel) == pytest.approx(9.81, rel=0.12)


async def test_an_imu_that_keeps_browning_out(walking):
    for _ in range(12):
        walking.emulation.imu.brown_out()
        await walking.run()
    assert walking.status.fault == "the IMU lost power and reset itself"


async def test_a_frozen_imu_that_a_reset_cures(walking):
    imu = walking.emulation.imu
    imu.frozen, resets = True, imu.resets
    assert await walking.until(lambda: imu.resets > resets) <= 3
    imu.frozen = False
    await assert_walks_on(walking, 50)


async def test_an_imu_that_stays_frozen(walking):
    walking.emulation.imu.frozen = True
    await assert_sits_within(walking, 11, "frozen")


@pytest.mark.parametrize("axis", [(3, 0, 0), (0, -3, 0)])
async def test_a_fall_makes_it_limp_at_once(walking, axis):
    walking.body.turn(axis, 0.6)
    crosses_60_degrees = math.radians(60) / 3 * 25
    assert await walking.until(State.FAULT) <= crosses_60_degrees + 2
    assert "fallen" in walking.status.fault
    assert not any(walking.servos.holding)
    await assert_stays_limp(walking)
    with pytest.raises(Refused, match="fallen"):
        walking.controller.reset()


async def test_a_steep_tilt_stops_the_walk_and_keeps_it_stopped(walking):
    walking.body.turn((math.radians(55) / 0.2, 0, 0), 0.2)
    await walking.until(lambda: math.degrees(walking.ticks[-1].attitude[0]) > 50)
    assert await walking.until(State.STANDING) == 24
    assert "too steep" in walking.status.last_stop
    assert walking.status.fault is None
    with pytest.raises(Refused, match="too steep"):
        walking.controller.drive(walking.command, "someone else")


async def test_rocking_through_40_degrees_raises_no_alarm(walking):
    for rate in [3.5, -3.5, -3.5, 3.5] * 5:
        walking.body.turn((0, rate, 0), 0.19)
        await assert_walks_on(walking, 5)
    assert max(abs(tick.attitude[1]) for tick in walking.ticks) > math.radians(36)


async def test_sag_under_load_is_not_a_low_battery(walking):
    for _ in range(6):
        walking.emulation.battery.rest_volts = 8.8
        await assert_walks_on(walking, 35)
        walking.emulation.battery.rest_volts = 10.8
        await assert_walks_on(walking, 5)


async def test_a_draining_battery_warns_then_sits_then_shuts_the_pi_down(walking):
    battery, host = walking.emulation.battery, walking.emulation.host
    battery.rest_volts = 9.9
    assert await walking.until(lambda: walking.status.warnings) <= 53
    assert walking.status.warnings == ("the battery is low (9.9 V); charge it",)
    assert walking.status.state is State.WALKING
    battery.rest_volts = 9.5
    assert await walking.until(State.SITTING) <= 53
    await walking.until(State.FAULT)
    assert await walking.until(lambda: host.powered_off) in (125, 126)
    assert not any(walking.servos.holding)
    assert "warning: the battery is empty (9.5 V); shutting down" in walking.events


@pytest.mark.parametrize(("volts", "reason"), [(9.8, "battery is low"), (5.0, "is the battery switched on")])
async def test_a_pack_that_is_not_empty_refuses_to_rise_and_leaves_the_pi_on(swinging_policy, volts, reason):
    async with running(swinging_policy) as robot:
        robot.emulation.battery.rest_volts = volts
        await robot.run(300)
        with pytest.raises(Refused, match=reason):
            robot.controller.stand()
        assert not robot.emulation.host.powered_off
        assert robot.status.state is State.LIMP


async def test_the_pis_undervoltage_warns_and_then_sits(walking):
    walking.emulation.host.undervoltage = True
    assert await walking.until(lambda: walking.status.warnings) <= 26
    await assert_sits_within(walking, 124, "supply voltage stays too low")


async def test_a_hot_pi_warns_and_then_sits(walking):
    walking.emulation.host.celsius = 81
    assert await walking.until(lambda: walking.status.warnings) <= 26
    walking.emulation.host.celsius = 86
    await assert_sits_within(walking, 26, "the Pi is hot (86 C)")


async def test_a_late_tick_is_skipped_and_not_made_up(walking):
    walking.clock.sleep(0.1)
    await walking.run(10)
    assert walking.status.missed_ticks == 2
    assert walking.status.state is State.WALKING
    assert np.diff([tick.time for tick in walking.ticks]).min() >= 0.02
    assert walking.ticks[-1].time * 25 == pytest.approx(round(walking.ticks[-1].time * 25))


async def test_a_long_stall_stops_the_walk(walking):
    walking.clock.sleep(0.35)
    assert await walking.until(State.STANDING) == 1
    assert "missing its deadlines" in walking.status.last_stop


async def test_missing_every_other_tick_stops_the_walk(walking):
    walking.controller.observers.append(lambda _: walking.clock.sleep(0.04))
    assert await walking.until(State.STANDING) <= 11
    assert "missing its deadlines" in walking.status.last_stop


async def test_a_policy_that_gives_nan(tmp_path):
    async with running(load_policy(write_policy(tmp_path / "p.onnx", nan_after=20))) as robot:
        await robot.walk(20)
        await assert_sits_within(robot, 3, "the policy p gave NaN")
        assert all(np.isfinite(tick.written).all() for tick in robot.ticks if tick.written is not None)


async def test_a_policy_that_throws_coasts_with_its_memory_and_then_sits(walking, monkeypatch):
    def throw(*_):
        raise RuntimeError("out of memory\nand a second line")

    with monkeypatch.context() as patch:
        patch.setattr(walking.controller.policy, "step", throw)
        await walking.run(2)
    await walking.run()
    assert [tick.written for tick in walking.ticks[-3:-1]] == [None, None]
    assert walking.ticks[-1].inference.state == walking.ticks[-4].inference.state + 1
    monkeypatch.setattr(walking.controller.policy, "step", throw)
    await assert_sits_within(walking, 3, "the policy swing failed: out of memory")
    assert "\n" not in walking.status.fault


async def test_an_emergency_stop_wins_within_a_tick(walking):
    walking.controller.estop("the red button")
    await walking.run()
    assert not any(walking.servos.holding)
    assert walking.status.fault == "the red button"
    with pytest.raises(Refused, match="the red button"):
        walking.controller.drive(walking.command, DRIVER)
    await assert_stays_limp(walking)


@pytest.mark.parametrize("key", ["key1", "key2"])
async def test_a_key_on_the_board_is_an_emergency_stop(walking, key):
    setattr(walking.emulation.pins, key, True)
    assert await walking.until(State.FAULT) == 1
    assert not any(walking.servos.holding)
    setattr(walking.emulation.pins, key, False)
    await assert_stays_limp(walking)
    assert "key on the board" in walking.status.fault


async def test_a_fall_cuts_sitting_short_and_the_first_reason_stays(walking):
    walking.emulation.host.celsius = 90
    await walking.until(State.SITTING)
    walking.body.turn((6, 0, 0), 0.3)
    assert await walking.until(State.FAULT) <= 6
    assert "the Pi is hot" in walking.status.fault


async def test_silence_stops_the_walk_and_later_sits_the_robot(walking):
    walking.command = None
    assert await walking.until(State.STANDING) <= 13
    assert walking.status.last_stop == "no drive command for 0.5 s"
    assert await walking.until(State.SITTING, limit=1600) in (1500, 1501)
    await walking.until(State.LIMP)
    assert walking.status.fault is None


@pytest.mark.parametrize("rate_hz", [25, 30])
async def test_one_read_a_tick_is_enough_to_find_a_dead_servo(tmp_path, rate_hz):
    """On a slow Pi, computing eats the time that was left for reads."""
    policy = load_policy(write_policy(tmp_path / "p.onnx", rate_hz=rate_hz))
    async with running(policy) as robot:
        await robot.stand()
        step = policy.step
        policy.step = lambda *inputs: robot.clock.sleep(1 / rate_hz - 0.03) or step(*inputs)
        await robot.walk()
        await assert_walks_on(robot, 100)
        assert {len(tick.servo_readings) for tick in robot.ticks[-100:]} == {1}
        robot.servos.dead.add(7)
        await assert_sits_within(robot, 65, f"{ROBOT.joint_names[7]} does not answer")
