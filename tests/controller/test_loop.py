import asyncio
import math

import numpy as np
import pytest

from controller.config import Config, ImuConfig
from controller.status import Refused, State
from hal import rotations
from hal.kinematics import leg_points
from policies.metadata import Command
from policies.policy import PolicyError, load_policy
from tests.controller.harness import DRIVER, ROBOT, Harness, joint, running
from tests.policy_files import write_policy

HALF_TICK = math.radians(0.12) + 1e-6


@pytest.fixture
async def robot(swinging_policy):
    async with running(swinging_policy) as harness:
        yield harness


def written(ticks):
    return np.array([tick.written for tick in ticks if tick.written is not None])


async def test_a_fresh_controller_only_reads(robot):
    await robot.run(100)
    robot.controller.stop()
    robot.controller.sit()
    robot.controller.reset()
    robot.controller.shutdown()
    await robot.task
    assert set(robot.servos.commands) == {26, 27, 28, 32}
    assert robot.events == []
    assert robot.status.battery_volts == pytest.approx(robot.emulation.battery.volts, abs=0.01)


@pytest.mark.parametrize("board", ["pi4", "pi4-old"])
async def test_rise_walk_stop_sit(swinging_policy, board):
    async with running(swinging_policy, Config(board=board)) as robot:
        await robot.stand()
        assert (written(robot.ticks)[-1] == swinging_policy.start_pose).all()
        assert robot.body.joint_angles() == pytest.approx(swinging_policy.start_pose, abs=HALF_TICK)
        await robot.walk(50)
        assert (written(robot.ticks[-50:]) == [tick.inference.targets for tick in robot.ticks[-50:]]).all()
        robot.controller.stop()
        frozen = robot.ticks[-1].written
        await robot.run(50)
        assert robot.body.joint_angles() == pytest.approx(frozen, abs=HALF_TICK)
        robot.controller.shutdown()
        await robot.task
        assert robot.body.joint_angles() == pytest.approx(ROBOT.pose("sit"), abs=HALF_TICK)
        assert not any(robot.servos.holding)
        assert robot.events == [
            *("limp -> rising", "rising -> standing", "standing -> walking", "stopped: asked to stop"),
            *("walking -> standing", "standing -> sitting", "sitting -> limp"),
        ]


async def test_moves_reach_the_body_in_id_order_and_last_a_tick(robot, monkeypatch):
    await robot.walk()
    heard, world = [], robot.emulation._world
    monkeypatch.setattr(
        robot.body, "move", lambda j, _, time, delay: heard.append((j, time, world.time + delay))
    )
    await robot.run()
    joints, durations, times = zip(*heard, strict=True)
    assert [ROBOT.servo_ids[index] for index in joints] == list(range(1, 19))
    assert set(durations) == {0.04}
    assert np.diff(times) == pytest.approx(0.000868, abs=1e-6)
    assert times[0] - robot.ticks[-1].time == pytest.approx((5 + 99) * 9 / 100e3 + 0.000868, abs=1e-5)


async def test_it_rises_slowly_from_the_measured_pose(robot):
    pose = np.random.default_rng(0).uniform(ROBOT.lower, ROBOT.upper)
    pose[1] = ROBOT.lower[1] - 0.6  # A limp leg can hang below its limit.
    for index, angle in enumerate(pose):
        robot.body.place(index, angle)
    angles = [pose]
    robot.controller.observers.append(lambda _: angles.append(robot.emulation.joint_angles()))
    await robot.stand()
    assert np.abs(np.diff(angles, axis=0)).max() * 25 < 1.4
    assert angles[-1] == pytest.approx(ROBOT.pose("stand"), abs=HALF_TICK)
    assert robot.status.clamps == 0


async def test_feet_hardly_swing_outward_on_the_way_up_or_down(robot):
    """Moving all joints in step would push them 22 mm outward, into any joist beside them."""
    await robot.stand()
    robot.controller.sit()
    await robot.until(State.LIMP)
    middle_foot_y = leg_points(ROBOT, written(robot.ticks))[:, 1, 3, 1]
    assert middle_foot_y.max() - middle_foot_y[0] < 0.007


async def test_it_rises_on_tilted_ground_and_measures_the_gyro_again(robot):
    await robot.run(25)
    robot.body.turn((0, math.radians(35), 0), 1)
    await robot.run(30)
    robot.emulation.imu.bias[3:] = np.radians([15, -15, 15])
    await robot.stand()
    await robot.run(250)
    assert abs(math.degrees(robot.ticks[-1].attitude[2] - robot.ticks[-250].attitude[2])) < 0.2
    assert np.degrees(robot.status.attitude) == pytest.approx(
        [0, 35, 0], abs=6
    )  # The accelerometer's errors.
    assert np.abs(robot.ticks[-1].gyro).max() < 0.01


@pytest.mark.parametrize("ticks_at_rest", [0, 50])
async def test_it_does_not_rise_while_it_is_carried(robot, ticks_at_rest):
    await robot.run(ticks_at_rest)
    robot.controller.stand()
    for swing in range(30):
        robot.body.turn((0.3 * (-1) ** swing, 0, 0), 0.2)
        await robot.run(5)
    assert robot.status.fault == "cannot rise: the robot is not at rest"
    assert robot.servos.moves_heard == 0


async def test_the_wrong_board_revision_moves_nothing(swinging_policy):
    async with running(swinging_policy) as robot:
        robot.emulation.pins._pinout = robot.emulation.pins._pinout._replace(receive_enable=17)
        robot.controller.stand()
        await robot.until(State.FAULT)
        assert "'board' in the config" in robot.status.fault
        assert robot.servos.moves_heard == 0


async def strained_ticks(robot, index, until):
    start, count = len(robot.ticks), 0
    while len(robot.ticks) < start + 50 or robot.status.state is not until:
        await robot.run()
        count += abs(robot.body.joint_loads()[index]) == 1
    return count


async def test_a_stop_lets_a_blocked_leg_give_way(robot):
    femur = joint("left_front_femur")
    robot.body.obstruct(femur, upper=0.05)
    await robot.walk(6)
    robot.controller.stop()
    assert await strained_ticks(robot, femur, State.STANDING) <= 10
    assert abs(robot.body.joint_loads()[femur]) < 0.5
    assert robot.status.fault is None


async def test_sitting_does_not_stall_a_leg_against_an_obstacle(robot):
    femur = joint("right_rear_femur")
    await robot.stand()
    robot.body.obstruct(femur, upper=0.4)
    robot.controller.sit()
    assert await strained_ticks(robot, femur, State.LIMP) <= 15
    assert robot.status.warnings == ("right_rear_femur is blocked and stopped short",)
    assert np.delete(robot.body.joint_angles() - ROBOT.pose("sit"), femur) == pytest.approx(0, abs=HALF_TICK)


async def test_a_leg_that_is_blocked_for_a_moment_still_reaches_the_start_pose(robot):
    robot.body.obstruct(2, lower=1.3)
    robot.controller.stand()
    await robot.until(lambda: abs(robot.body.joint_loads()[2]) == 1)
    await robot.until(lambda: abs(robot.body.joint_loads()[2]) < 0.5)
    robot.body.obstruct(2)
    await robot.until(State.STANDING)
    assert (written(robot.ticks)[-1] == ROBOT.pose("stand")).all()


async def test_asking_again_finishes_a_rise_that_stopped_only_a_little_short(robot):
    robot.body.obstruct(2, lower=ROBOT.pose("stand")[2] + 0.22)
    await robot.stand()
    assert 0 < np.abs(written(robot.ticks)[-1] - ROBOT.pose("stand")).max() < 0.2
    robot.body.obstruct(2)
    await robot.stand()
    assert (written(robot.ticks)[-1] == ROBOT.pose("stand")).all() and robot.status.warnings == ()


async def test_walking_on_blends_from_the_frozen_pose_with_an_empty_memory(robot):
    await robot.walk(6)
    robot.controller.stop()
    await robot.run(10)
    await robot.walk(15)
    assert robot.ticks[-15].inference.state == [0]
    assert np.abs(np.diff(written(robot.ticks), axis=0)).max() < 0.125  # The gait's own largest step is 0.12.
    assert (robot.ticks[-1].written == robot.ticks[-1].inference.targets).all()


@pytest.mark.parametrize(
    ("inputs", "command", "reason"),
    [
        (["command"], Command(0.5), "p takes vx from -0.2 to 0.3 m/s, not 0.5"),
        (["command"], Command(0.1, math.nan), "p takes vy from -0.1 to 0.1 m/s, not nan"),
        (["gyro"], Command(0.1), "p walks at its own pace: vx must be 0.4 m/s, not 0.1"),
        (["gyro"], Command(0.4, 0, 0.2), "p would ignore yaw_rate; leave it at 0"),
    ],
)
async def test_commands_that_the_policy_would_not_follow_are_refused(tmp_path, inputs, command, reason):
    async with running(load_policy(write_policy(tmp_path / "p.onnx", inputs=inputs))) as robot:
        await robot.stand()
        with pytest.raises(Refused) as refusal:
            robot.controller.drive(command, DRIVER)
        assert str(refusal.value) == reason
        assert robot.status.state is State.STANDING


async def test_a_policy_without_a_command_input_stops_when_commands_do(tmp_path):
    async with running(load_policy(write_policy(tmp_path / "p.onnx"))) as robot:
        await robot.walk()
        robot.command = None
        assert await robot.until(State.STANDING) <= 13


async def test_driving_never_raises_the_robot(robot):
    with pytest.raises(Refused, match="ask it to stand first"):
        robot.controller.drive(Command(0.1), DRIVER)
    robot.controller.stand()
    with pytest.raises(Refused, match="wait until it stands"):
        robot.controller.drive(Command(0.1), DRIVER)


async def test_one_client_drives_at_a_time(robot):
    await robot.walk()
    with pytest.raises(Refused, match="another client"):
        robot.controller.drive(Command(0.1), "other")
    robot.controller.disconnect("other")
    assert robot.status.state is State.WALKING
    robot.controller.disconnect(DRIVER)
    assert robot.status.last_stop == "the driving client disconnected"
    robot.controller.drive(Command(0.1), "other")
    assert robot.status.command == Command(0.1)


async def test_a_driver_cannot_override_a_bystanders_stop_by_carrying_on(robot):
    await robot.walk()
    robot.controller.stop("bystander")
    for _ in range(10):
        await robot.run(3)
        with pytest.raises(Refused, match="another client asked to stop"):
            robot.controller.drive(Command(0.1), DRIVER)
    await robot.run(13)
    robot.controller.drive(Command(0.1), DRIVER)
    robot.controller.stop(DRIVER)
    robot.controller.drive(Command(0.1), DRIVER)


async def test_the_held_heading_turns_with_the_command_and_winds_nothing_up(robot):
    robot.body.turn((0, 0, 2), 1.5)
    await robot.run(60)
    await robot.walk(1)
    robot.command = Command(0.1, 0, 0.5)
    await robot.run(50)
    errors = [tick.inference.sensors["attitude"][2] for tick in robot.ticks[-51:]]
    assert errors[0] == pytest.approx(0, abs=0.005)
    assert errors[11] == pytest.approx(-0.2, abs=0.005)
    assert errors[-1] == pytest.approx(-0.5)
    robot.body.turn((0, 0, 0.5), 20)
    await robot.run(400)  # Through more than a whole turn.
    assert -0.5 <= robot.ticks[-1].inference.sensors["attitude"][2] < -0.25


async def test_the_configured_mounting_turns_the_imu_into_the_body_frame(swinging_policy):
    async with running(swinging_policy, Config(imu=ImuConfig(forward="-y"))) as robot:
        robot.emulation.imu.body_to_chip = rotations.from_euler(0, 0, -math.pi / 2)  # Forward reads as -y.
        await robot.stand()
        level = robot.ticks[-1].attitude
        robot.body.turn((0, 0.4, 0), 1)
        await robot.run(12)
        assert robot.ticks[-1].gyro == pytest.approx([0, 0.4, 0], abs=0.02)
        await robot.run(15)
        assert robot.ticks[-1].attitude - level == pytest.approx([0, 0.4, 0], abs=0.04)


async def test_with_an_unknown_mounting_it_stands_but_does_not_walk(swinging_policy):
    async with running(swinging_policy, imu_to_body=None) as robot:
        await robot.stand()
        with pytest.raises(Refused, match="skitter calibrate --imu"):
            robot.controller.drive(Command(0.1), DRIVER)


async def test_a_dry_run_infers_and_never_writes(swinging_policy):
    async with running(swinging_policy, dry_run=True) as robot:
        await robot.walk(100)
        assert robot.ticks[-1].inference.state == [99]
        assert robot.status.warnings == ()
    assert set(robot.servos.commands) == {26, 27, 28, 32}
    assert all(tick.written is None for tick in robot.ticks)


async def test_a_wild_policy_is_clamped_and_counted(tmp_path):
    async with running(load_policy(write_policy(tmp_path / "p.onnx", swing=3))) as robot:
        await robot.walk(40)
        targets = written(robot.ticks)
        assert (targets >= ROBOT.lower).all() and (targets <= ROBOT.upper).all()
        assert np.abs(np.diff(targets, axis=0)).max() == pytest.approx(8 / 25)
        assert robot.status.clamps == 39


async def test_a_policy_that_rides_the_limits_in_float32_is_not_counted_as_clamped(tmp_path):
    policy = load_policy(write_policy(tmp_path / "p.onnx"))
    targets, step = policy.start_pose.astype(np.float32), np.float32(ROBOT.max_step(25))

    def ride(_, state):
        nonlocal targets
        targets = (targets + step * (-1) ** int(state[0] // 12)).clip(ROBOT.lower, ROBOT.upper).astype("f4")
        return targets, state + 1

    policy.step = ride
    async with running(policy) as robot:
        await robot.walk(60)
        assert robot.status.clamps == 0


async def test_switching_policy_on_the_move_blends_and_changes_the_rate(robot, tmp_path):
    low = ROBOT.pose("stand_low").tolist()
    path = write_policy(tmp_path / "low.onnx", inputs=["command"], swing=0.1, rate_hz=30, start_pose=low)
    await robot.walk()
    await robot.controller.switch_policy(path)
    await robot.run(30)
    assert robot.ticks[-30].inference.state == [0]
    assert np.diff([tick.time for tick in robot.ticks[-30:]]) == pytest.approx(1 / 30)
    assert np.abs(np.diff(written(robot.ticks[-31:]), axis=0)).max() < 0.12
    assert (robot.ticks[-1].written == robot.ticks[-1].inference.targets).all()
    assert (robot.status.policy, robot.status.clamps) == ("low", 0)


async def test_switching_to_a_policy_with_its_own_pace_stops_the_walk(robot, tmp_path):
    await robot.walk()
    await robot.controller.switch_policy(write_policy(tmp_path / "fixed.onnx"))
    assert robot.status.state is State.STANDING
    assert "its own pace" in robot.status.last_stop


async def test_a_bad_policy_leaves_the_old_one_walking(robot, tmp_path):
    await robot.walk()
    with pytest.raises(PolicyError, match="No such file"):
        await robot.controller.switch_policy(tmp_path / "missing.onnx")
    with pytest.raises(Refused, match="runs at 50 Hz; spiderpi serves 25 or 30 Hz"):
        await robot.controller.switch_policy(write_policy(tmp_path / "fast.onnx", rate_hz=50))
    await robot.run()
    assert robot.ticks[-1].inference.state == [20]


@pytest.mark.parametrize("name", ["joint_pos", "heights"])
async def test_simulated_inputs_are_served_only_in_simulation(tmp_path, name):
    policy = load_policy(write_policy(tmp_path / "p.onnx", inputs=[name]))
    with pytest.raises(Refused, match=f"reads '{name}', which only a simulation"):
        Harness(policy, simulation=None)
    async with running(policy) as robot:
        await robot.walk(1)
        expected = ROBOT.pose("stand") if name == "joint_pos" else np.full(81, -0.1515)
        assert robot.ticks[-1].inference.sensors[name] == pytest.approx(expected, abs=0.003)


async def test_a_crash_or_a_cancel_puts_the_robot_down(swinging_policy):
    for error in (ZeroDivisionError, asyncio.CancelledError):
        async with running(swinging_policy) as robot:
            await robot.walk()
            if error is ZeroDivisionError:
                robot.controller.observers.append(lambda _: 1 / 0)
            else:
                robot.task.cancel()
            with pytest.raises(error):
                await robot.task
            assert robot.body.joint_angles() == pytest.approx(ROBOT.pose("sit"), abs=HALF_TICK)
            assert not any(robot.servos.holding)


async def test_the_same_seed_gives_the_same_run(tmp_path):
    policy = load_policy(write_policy(tmp_path / "p.onnx", inputs=["accel"], gain=0.01))
    runs = []
    for seed in (1, 1, 2):
        async with running(policy, seed=seed) as robot:
            await robot.walk()
            runs.append(written(robot.ticks[-20:]).tolist())
    assert runs[0] == runs[1] != runs[2]


@pytest.mark.parametrize(
    ("forward", "chip_yaw", "roll", "pitch"),
    [("+x", 0, 0, -1), ("-x", 2, 0, 1), ("+y", 1, 1, 0), ("-y", -1, -1, 0)],
)
async def test_lifting_the_front_shows_each_configured_axis(swinging_policy, forward, chip_yaw, roll, pitch):
    body_to_chip = rotations.from_euler(0, 0, chip_yaw * math.pi / 2)
    assert ImuConfig(forward=forward).imu_to_body() @ body_to_chip == pytest.approx(np.eye(3))
    async with running(swinging_policy, imu_to_body=None) as robot:
        robot.emulation.imu.body_to_chip = body_to_chip
        await robot.run(25)
        robot.body.turn((0, -1, 0), 0.5)  # The front goes up.
        await robot.run(15)
        assert robot.status.attitude[:2] == pytest.approx((roll / 2, pitch / 2), abs=0.1)
