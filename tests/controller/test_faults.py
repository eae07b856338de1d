"""Each row of the table in docs/safety.md: the outcome, and the reaction time, on each board."""

import math

import numpy as np
import pytest

from controller.status import Refused, State
from hal.boards import BOARDS
from policies.policy import load_policy
from tests.controller.harness import DRIVER, EVERY_BOARD, ROBOT, joint, running
from tests.policy_files import write_policy

EVERY_JOINT = [*(("pi4", index) for index in range(18)), ("pi5", 0), ("pi5", 8), ("pi5", 16)]
PUPPER_JOINTS = [("esp32", 0), ("esp32", 4), ("esp32", 11)]


def on(*boards):
    return pytest.mark.parametrize("board", boards)


@pytest.fixture
async def walking(swinging, board):
    async with running(swinging(board), board=board) as robot:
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


async def assert_sits_within(robot, seconds, reason):
    assert await robot.seconds_until(State.SITTING) <= seconds
    assert reason in robot.status.fault
    assert robot.status.last_stop == robot.status.fault
    await robot.until(State.FAULT)
    assert reason in robot.status.fault
    await assert_stays_limp(robot)


async def assert_limp_within_a_tick(robot):
    """A tick's write is on its way when the tick ends."""
    robot.clock.sleep(0.005)
    robot.emulation.sync()
    assert not any(robot.servos.holding)


async def assert_stays_limp(robot):
    moves = robot.servos.moves_heard
    await robot.run(10)
    assert robot.servos.moves_heard == moves
    assert not any(on for index, on in enumerate(robot.servos.holding) if index not in robot.servos.dead)
    with pytest.raises(Refused, match="latched"):
        robot.controller.stand()


@pytest.mark.parametrize(
    ("board", "fault", "value"),
    [(board, fault, 0.05) for board in EVERY_BOARD for fault in ("loss", "corruption")]
    + [("pi4", "echo", True), ("pi5", "junk", b"\xaa")],
)
async def test_a_noisy_bus_changes_nothing(walking, fault, value):
    setattr(walking.wire, fault, value)
    await assert_walks_on(walking, 500)
    readings = [reading for tick in walking.ticks[-500:] for reading in tick.servo_readings]
    assert len(readings) > 1200
    volts = [value for _, quantity, value in readings if quantity == "volts"]
    assert volts == pytest.approx([walking.emulation.battery.volts] * len(volts), abs=0.05)


@on("pi4")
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


@on("pi4", "pi5")
async def test_replies_that_are_always_late_count_as_silence(walking):
    walking.wire.reply_delay = 0.05
    await assert_sits_within(walking, 0.52, "no servo answers")


@on("pi4", "pi5")
async def test_a_cut_bus_blames_no_single_servo(walking):
    walking.servos.dead.update(range(18))
    await assert_sits_within(walking, 0.52, "no servo answers")
    assert walking.status.warnings == ()


@pytest.mark.parametrize(("board", "index"), EVERY_JOINT)
async def test_a_dead_servo_is_named(walking, index):
    walking.servos.dead.add(index)
    await assert_sits_within(walking, 0.72, f"{walking.names[index]} does not answer")
    others = np.arange(18) != index
    assert walking.body.joint_angles()[others] == pytest.approx(ROBOT.pose("sit")[others], abs=0.003)


@pytest.mark.parametrize(("board", "index"), PUPPER_JOINTS)
async def test_a_servo_that_dies_behind_the_proxy_shows_as_a_stall(walking, index):
    walking.servos.dead.add(index)
    await assert_sits_within(walking, 6, f"{walking.names[index]} is stalled")


async def test_a_servo_that_is_missing_at_the_start_is_named_and_nothing_moves(swinging, board):
    async with running(swinging(board), board=board) as robot:
        robot.servos.dead.add(4)
        robot.controller.stand()
        assert await robot.seconds_until(State.FAULT) < 1
        assert robot.status.fault == f"{robot.names[4]} does not answer; check its cable"
        assert robot.servos.moves_heard == 0


async def test_a_servo_that_drops_out_briefly_changes_nothing(walking):
    walking.servos.dead.add(4)
    await assert_walks_on(walking, 7)
    walking.servos.dead.clear()
    await assert_walks_on(walking, 50)


async def test_an_unplugged_port_ends_limp_when_it_comes_back(walking):
    walking.wire.unplugged = True
    assert await walking.until(State.FAULT) == 4
    assert walking.status.fault in (
        "the servo port failed (Input/output error)",
        "waiting for the servo port (Connection refused); is esp32-proxy running?",
    )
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


@pytest.mark.parametrize(("board", "index"), EVERY_JOINT)
async def test_a_hot_servo_is_named(walking, index):
    name = walking.names[index]
    await walking.run(joint(name) * 5 % 36)  # Anywhere in the round of reads.
    walking.servos.celsius[joint(name)] = 73
    await assert_sits_within(walking, 1.52, f"{name} is too hot")
    assert walking.status.hottest_joint == name


@on("pi4", "pi5")
async def test_a_warm_servo_only_warns(walking):
    walking.servos.celsius[0] = 67
    await walking.run(80)
    assert walking.status.state is State.WALKING
    assert walking.status.warnings == ("left_front_coxa is getting hot (67 C)",)


@on("pi4", "pi5")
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


@pytest.mark.parametrize(("board", "index"), EVERY_JOINT + PUPPER_JOINTS)
async def test_a_stalled_servo_is_named(walking, index):
    robot = walking.description
    walking.body.obstruct(index, upper=max(robot.pose("stand")[index] - 0.65, robot.lower[index] - 0.1))
    await assert_sits_within(walking, 2.32, f"{walking.names[index]} is stalled")


async def test_a_joint_jammed_in_the_middle_of_its_swing_is_stalled(walking):
    walking.body.obstruct(0, lower=0, upper=0)
    await assert_sits_within(walking, 4.4, f"{walking.names[0]} is stalled")


async def test_legs_that_are_blocked_for_a_second_at_a_time_raise_no_alarm(walking):
    for _ in range(5):
        walking.body.obstruct(1, upper=walking.description.pose("stand")[1] - 0.7)
        await assert_walks_on(walking, walking.ticks_in(1))
        walking.body.obstruct(1)
        await assert_walks_on(walking, walking.ticks_in(0.2))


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
    seconds, reason = (
        (0.6, "IMU gives no samples") if walking.board == "pi5" else (0.4, "IMU does not answer")
    )
    await assert_sits_within(walking, seconds + 0.02 * (walking.board == "esp32"), reason)
    walking.emulation.imu.error_rate = 0
    await walking.wait(1)
    walking.controller.reset()
    await walking.walk()


@on("pi4")
async def test_a_browned_out_imu_is_set_up_again_on_the_move(walking):
    walking.emulation.imu.brown_out()
    await assert_walks_on(walking, 1)
    stale = walking.ticks[-1].accel
    assert await walking.until(lambda: walking.ticks[-1].accel is not stale) <= 2
    await assert_walks_on(walking, 20)
    assert np.linalg.norm(walking.ticks[-1].accel) == pytest.approx(9.81, rel=0.12)


@on("pi4")
async def test_an_imu_that_keeps_browning_out(walking):
    for _ in range(12):
        walking.emulation.imu.brown_out()
        await walking.run()
    assert walking.status.fault == "the IMU lost power and reset itself"


@on("pi4")
async def test_a_frozen_imu_that_a_reset_cures(walking):
    imu = walking.emulation.imu
    imu.frozen, resets = True, imu.resets
    assert await walking.until(lambda: imu.resets > resets) <= 3
    imu.frozen = False
    await assert_walks_on(walking, 50)


async def test_an_imu_that_stays_frozen(walking):
    walking.emulation.imu.frozen = True
    await assert_sits_within(walking, 0.76 if walking.board == "pi5" else 0.44, "frozen")


@pytest.mark.parametrize("axis", [(3, 0, 0), (0, -3, 0)])
async def test_a_fall_makes_it_limp_at_once(walking, axis):
    walking.body.turn(axis, 0.6)
    crosses_60_degrees = math.radians(60) / 3
    assert await walking.seconds_until(State.FAULT) <= crosses_60_degrees + (
        0.12 if walking.board == "pi5" else 0.08
    )
    assert "fallen" in walking.status.fault
    await assert_limp_within_a_tick(walking)
    await assert_stays_limp(walking)
    with pytest.raises(Refused, match="fallen"):
        walking.controller.reset()


async def test_a_jolt_as_the_controller_starts_is_no_fall(swinging, board):
    async with running(swinging(board), board=board) as robot:
        at_rest = robot.body.inertial
        robot.body.inertial = lambda: (np.zeros(3), np.array([9.6, 0, 2]))
        await robot.until(lambda: abs(robot.status.attitude[1]) > math.radians(60))
        robot.body.inertial = at_rest
        await robot.stand()
        assert not any("fallen" in event for event in robot.events)


async def test_a_robot_that_starts_on_its_back_never_rises(swinging, board):
    async with running(swinging(board), board=board) as robot:
        robot.body.inertial = lambda: (np.zeros(3), np.array([0, 0, -9.81]))
        robot.controller.stand()
        assert await robot.seconds_until(State.FAULT) <= 0.8
        assert "fallen" in robot.status.fault
        assert all(tick.written is None for tick in robot.ticks)


async def test_a_steep_tilt_stops_the_walk_and_keeps_it_stopped(walking):
    walking.emulation.hand.tilt((math.radians(55) - walking.status.attitude[0], 0, 0), 1)
    await walking.until(lambda: math.degrees(walking.ticks[-1].attitude[0]) > 50)
    assert await walking.until(State.STANDING) == walking.ticks_in(1) - 1
    assert "too steep" in walking.status.last_stop
    assert walking.status.fault is None
    with pytest.raises(Refused, match="too steep"):
        walking.controller.drive(walking.command, "someone else")


async def test_rocking_through_40_degrees_raises_no_alarm(walking):
    for rate in [3.5, -3.5, -3.5, 3.5] * 5:
        walking.body.turn((0, rate, 0), 0.19)
        await assert_walks_on(walking, walking.ticks_in(0.2))
    assert max(abs(tick.attitude[1]) for tick in walking.ticks) > math.radians(36)


async def test_sag_under_load_is_not_a_low_battery(walking):
    pack = walking.description.settings.battery
    for _ in range(3):
        walking.emulation.battery.rest_volts = pack.empty - 0.5
        await assert_walks_on(walking, walking.ticks_in(1.4))
        walking.emulation.battery.rest_volts = pack.low + 0.8
        await assert_walks_on(walking, 5)


@pytest.mark.parametrize(
    ("board", "low", "empty"), [("pi4", 9.9, 9.5), ("pi5", 9.9, 9.5), ("esp32", 6.5, 6.1)]
)
async def test_a_draining_battery_warns_then_sits_then_shuts_the_pi_down(walking, low, empty):
    battery, host = walking.emulation.battery, walking.emulation.host
    battery.rest_volts = low
    assert await walking.seconds_until(lambda: walking.status.warnings) <= 2.12
    assert walking.status.warnings == (f"the battery is low ({low} V); charge it",)
    assert walking.status.state is State.WALKING
    battery.rest_volts = empty
    assert await walking.seconds_until(State.SITTING) <= 2.12
    await walking.until(State.FAULT)
    assert 5 <= await walking.seconds_until(lambda: host.powered_off) <= 5.04
    assert not any(walking.servos.holding)
    assert f"warning: the battery is empty ({empty} V); shutting down" in walking.events


@pytest.mark.parametrize("switched_on", [True, False])
async def test_a_pack_that_is_not_empty_refuses_to_rise_and_leaves_the_pi_on(swinging, board, switched_on):
    async with running(swinging(board), board=board) as robot:
        robot.emulation.battery.rest_volts = (
            robot.description.settings.battery.low - 0.2 if switched_on else 5
        )
        await robot.wait(8)
        with pytest.raises(Refused, match="battery is low" if switched_on else "is the battery switched on"):
            robot.controller.stand()
        assert not robot.emulation.host.powered_off
        assert robot.status.state is State.LIMP


async def test_the_pis_undervoltage_warns_and_then_sits(walking):
    walking.emulation.host.undervoltage = True
    assert await walking.seconds_until(lambda: walking.status.warnings) <= 1.04
    await assert_sits_within(walking, 4.98, "supply voltage stays too low")


async def test_a_hot_pi_warns_and_then_sits(walking):
    walking.emulation.host.celsius = 81
    assert await walking.seconds_until(lambda: walking.status.warnings) <= 1.04
    walking.emulation.host.celsius = 86
    await assert_sits_within(walking, 1.04, "the Pi is hot (86 C)")


async def test_a_late_tick_is_skipped_and_not_made_up(walking):
    rate_hz = walking.rate_hz
    walking.clock.sleep(walking.ticks[-1].time + 3.25 / rate_hz - walking.clock.now())
    await walking.run(10)
    assert walking.status.missed_ticks == 2
    assert walking.status.state is State.WALKING
    assert np.diff([tick.time for tick in walking.ticks]).min() >= 0.5 / rate_hz
    assert walking.ticks[-1].time * rate_hz == pytest.approx(round(walking.ticks[-1].time * rate_hz))


async def test_a_long_stall_stops_the_walk(walking):
    walking.clock.sleep(0.35)
    assert await walking.until(State.STANDING) == 1
    assert "missing its deadlines" in walking.status.last_stop


async def test_missing_every_other_tick_stops_the_walk(walking):
    walking.controller.observers.append(
        lambda _: walking.clock.sleep(walking.ticks[-1].time + 1.75 / walking.rate_hz - walking.clock.now())
    )
    assert await walking.seconds_until(State.STANDING) <= 0.44
    assert "missing its deadlines" in walking.status.last_stop


async def test_a_policy_that_gives_nan(tmp_path, board):
    path = write_policy(tmp_path / "p.onnx", made_for=BOARDS[board].robot, nan_after=20)
    async with running(load_policy(path), board=board) as robot:
        await robot.walk(20)
        await assert_sits_within(robot, 0.12, "the policy p gave NaN")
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
    await assert_sits_within(walking, 0.12, "the policy swing failed: out of memory")
    assert "\n" not in walking.status.fault


async def test_an_emergency_stop_wins_within_a_tick(walking):
    walking.controller.estop("the red button")
    await walking.run()
    await assert_limp_within_a_tick(walking)
    assert walking.status.fault == "the red button"
    with pytest.raises(Refused, match="the red button"):
        walking.controller.drive(walking.command, DRIVER)
    await assert_stays_limp(walking)


@pytest.mark.parametrize("key", ["key1", "key2"])
@on("pi4")
async def test_a_key_on_the_board_is_an_emergency_stop(walking, key):
    setattr(walking.emulation.pins, key, True)
    assert await walking.until(State.FAULT) == 1
    assert not any(walking.servos.holding)
    setattr(walking.emulation.pins, key, False)
    await assert_stays_limp(walking)
    assert "key on the board" in walking.status.fault


@on("pi5")
async def test_a_key_event_from_the_pi_5_board_is_an_emergency_stop(walking):
    walking.wire.press_key(2)
    assert await walking.until(State.FAULT) == 1
    assert not any(walking.servos.holding)
    await assert_stays_limp(walking)
    assert "key on the board" in walking.status.fault
    walking.controller.reset()


@on("pi5")
async def test_an_emergency_stop_works_on_a_firmware_whose_torque_commands_are_swapped(walking):
    walking.wire.torque_swapped = True
    walking.controller.estop()
    await walking.run()
    assert not any(walking.servos.holding)
    await assert_stays_limp(walking)


@on("esp32")
async def test_a_proxy_that_has_lost_the_esp32_is_noticed_and_ends_limp(walking):
    walking.wire.uart_dead = True
    assert await walking.seconds_until(State.SITTING) <= 0.44
    assert "frozen" in walking.status.fault
    await walking.until(State.FAULT)
    assert walking.status.battery_volts is None or await walking.until(
        lambda: not walking.status.battery_volts
    )
    walking.wire.uart_dead = False
    await walking.run(2)
    await assert_stays_limp(walking)


@on("esp32")
async def test_a_proxy_that_restarts_gets_the_standing_pose_back_at_once(walking):
    walking.controller.stop()
    await walking.wait(1)
    goals = list(walking.servos.goals)
    walking.wire.restart()
    await walking.run()
    walking.clock.sleep(0.005)
    walking.emulation.sync()
    assert walking.servos.goals == goals != [512] * 12
    assert (walking.status.state, walking.status.fault) == (State.STANDING, None)


async def test_a_fall_cuts_sitting_short_and_the_first_reason_stays(walking):
    walking.emulation.host.celsius = 90
    await walking.until(State.SITTING)
    walking.body.turn((6, 0, 0), 0.3)
    assert await walking.seconds_until(State.FAULT) <= 0.28
    assert "the Pi is hot" in walking.status.fault


async def test_silence_stops_the_walk_and_later_sits_the_robot(walking):
    walking.command = None
    assert await walking.seconds_until(State.STANDING) <= 0.52
    assert walking.status.last_stop == "no drive command for 0.5 s"
    settling = 0.54 if walking.board == "esp32" else 0
    assert await walking.seconds_until(State.SITTING, limit=64) == pytest.approx(60.02 + settling, abs=0.021)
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
        await assert_sits_within(robot, 2.6, f"{ROBOT.joint_names[7]} does not answer")
