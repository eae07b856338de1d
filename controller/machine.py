"""The state machine: what each request and alarm does in each state, and what each state sends."""

import numpy as np

from controller.alarms import Action, Alarm
from controller.config import SafetyConfig
from controller.driving import COMMAND_LIFE, DrivingSeat
from controller.motions import BLOCKED_ERROR, Hold, Ramp, approach
from controller.safety import SafetyLayer
from controller.scheduler import Scheduler
from controller.senses import Senses
from controller.servo_monitor import ServoMonitor
from controller.status import Inference, Refused, State
from hal.description import Robot
from policies.metadata import Command
from policies.policy import Policy, PolicyError

PREPARE_TIMEOUT = 5.0
CLOSE_TIMEOUT = 6.0
"""A Mini Pupper's power-on takes four seconds, and seeing that it has ended takes half of one."""
POLICY_FAILURES = 3
"""In a row. Before that, the legs coast on their last targets."""
STEADY_LEGS = 6
"""A robot with fewer tips over if it freezes in mid-stride, so it returns to its start pose instead."""


class StateMachine:
    """A request changes the state at once, or raises Refused. Servos hear of it in the next `step`."""

    def __init__(
        self,
        robot: Robot,
        limits: SafetyConfig,
        safety: SafetyLayer,
        scheduler: Scheduler,
        senses: Senses,
        servos: ServoMonitor,
    ) -> None:
        self._robot, self._limits, self._safety = robot, limits, safety
        self._scheduler, self._senses, self._servos = scheduler, senses, servos
        self.state = State.LIMP
        self.fault: str | None = None
        self.last_stop: str | None = None
        self.alarms: list[Alarm] = []
        self.blocked: list[str] = []
        """Warnings from the ramp that led to this state."""
        self.events: list[str] = []
        self.seat = DrivingSeat()
        self.closing = False
        self._close_patience = 0.0
        """Seconds for which closing may yet wait to take over servos that others switched on."""
        self._motion: Ramp | Hold | None = None
        self._waited = 0.0
        """Seconds since the state was entered, or last asked for."""
        self._policy_failures = 0

    @property
    def powered(self) -> bool:
        return self._safety.targets is not None

    @property
    def closed(self) -> bool:
        return self.closing and not (self.powered or self._waiting_to_close)

    @property
    def _waiting_to_close(self) -> bool:
        return self._close_patience > 0 and self.state is State.LIMP and self._servos.may_be_holding

    @property
    def wants_angles(self) -> bool:
        settling = isinstance(self._motion, Hold) and self._motion.settling
        return settling or isinstance(self._motion, Ramp) or self.state is State.RISING

    def stand(self) -> None:
        self._refuse_if_unfit(Action.SIT)
        if self.state is State.LIMP:
            self._senses.estimator.measure_bias()
            self._servos.forget_angles()
            self._enter(State.RISING)
        elif self.state is State.WALKING:
            self.halt("asked to stand", overruled=True)
        elif self.state is not State.RISING:
            goal = self._scheduler.policy.start_pose
            far_off = np.abs(self._targets - goal).max() > BLOCKED_ERROR
            if self.state is State.SITTING or self.blocked or far_off:
                self._enter(State.RISING, Ramp(self._robot, self._targets, goal))
            self._waited = 0.0

    def drive(self, command: Command, client: object, now: float) -> None:
        self.seat.check(client, now)
        self._refuse_if_unfit(Action.STAND)
        if self.state not in (State.STANDING, State.WALKING):
            advice = "wait until it stands" if self.state is State.RISING else "ask it to stand first"
            raise Refused(f"the robot is {self.state}; {advice}")
        if self._motion and self._motion.entry_time:
            raise Refused("a joint is still moving into its range; try again in a moment")
        if objection := self._scheduler.objection(command):
            raise Refused(objection)
        self.seat.take(command, client, now)
        if self.state is State.STANDING:
            self._start_policy()
            self._enter(State.WALKING)

    def halt(self, reason: str, overruled: bool = False) -> None:
        """Stop where it is. A robot that is sitting down goes on: that is the safer place."""
        self._end_walk(reason, overruled)
        if self.state is State.RISING and not self.powered:
            self._enter(State.LIMP)
        elif self.state is State.WALKING and len(self._robot.legs) < STEADY_LEGS:
            self._enter(State.STANDING, Ramp(self._robot, self._targets, self._scheduler.policy.start_pose))
        elif self.state in (State.RISING, State.WALKING):
            self._enter(State.STANDING, Hold(self._targets))

    def sit(self, reason: str) -> None:
        self._end_walk(reason)
        servos = self._servos
        if servos.left_holding and not (
            self.powered or self.state is State.FAULT or servos.unsteady_joints()
        ):
            measured = servos.angles()
            self._enter(State.SITTING, Ramp(self._robot, self._safety.arm(measured), measured=measured))
        elif not self.powered:
            self._enter(State.FAULT if self.fault else State.LIMP)
        elif self.state is not State.SITTING:
            self._enter(State.SITTING, Ramp(self._robot, self._targets))

    def close(self) -> None:
        """Sit down for good. Servos that others left holding are lowered as soon as they would obey."""
        self.sit("shutting down")
        if not (self.closing or self.powered):
            self._close_patience = CLOSE_TIMEOUT
            if self._servos.centring:
                self.events.append("the robot may still be centring its legs; it will sit down after that")
        self.closing = True

    def fail(self, action: Action, reason: str) -> None:
        """Latch a fault. The first reason stays, since later ones are often its effects."""
        if self.fault is None:
            self.fault = reason
            self.events.append(f"fault: {reason}")
        if action is Action.SIT:
            self.sit(reason)
        else:
            self._end_walk(reason)
            self._go_limp()

    def reset(self) -> None:
        if self.fault is None:
            return
        if self.state is not State.FAULT:
            raise Refused("the robot is still sitting down")
        if self.alarms and self.alarms[0].action >= Action.SIT:
            raise Refused(self.alarms[0].reason)
        self.fault = None
        self._enter(State.LIMP)

    def switch(self, policy: Policy) -> None:
        self._scheduler.select(policy)
        self.events.append(f"policy: {policy.name}")
        if self.state is State.WALKING:
            if objection := self._scheduler.objection(self.seat.command):
                self.halt(objection, overruled=True)
            else:
                self._start_policy()

    def answer(self, alarms: list[Alarm]) -> None:
        """Act on the worst alarm. On a limp robot most are only warnings, which keep it from rising."""
        known = {alarm[:2] for alarm in self.alarms}
        self.alarms = alarms
        if not alarms:
            return
        action, _, reason = alarms[0]
        active = self.state not in (State.LIMP, State.FAULT)
        if action >= Action.EMERGENCY_STOP or (action >= Action.SIT and active):
            self.fail(action, reason)
        elif action is Action.STAND and self.state is State.WALKING:
            self.halt(reason, overruled=True)
        self.events += [
            f"warning: {a.reason}" for a in alarms if a[:2] not in known and a.reason != self.fault
        ]

    def observe(self, joint: int, angle: float) -> None:
        if self._motion:
            self._motion.observe(joint, angle)

    def step(self, now: float) -> tuple[Inference | None, np.ndarray | None]:
        """Queue this tick's move, if there is one. Returns the policy's call and the targets."""
        period = self._scheduler.period
        self._waited += period
        self._advance(now)
        if self.state is State.WALKING:
            return self._walk()
        if self._motion is None or (wanted := self._motion.step(period)) is None:
            return None, None
        duration = period + self._motion.entry_time
        # A joint that gives way may lie outside its limits, or far off. Neither is a reason to count a clamp.
        wanted = self._robot.confine(wanted)
        max_step = self._scheduler.max_step
        return None, self._safety.move(approach(self._targets, wanted, max_step), duration, max_step)

    @property
    def _targets(self) -> np.ndarray:
        assert self._safety.targets is not None
        return self._safety.targets

    def _advance(self, now: float) -> None:
        """The changes of state that need no request."""
        finished = self._motion if isinstance(self._motion, Ramp) and self._motion.finished else None
        match self.state:
            case State.LIMP if self._waiting_to_close:
                self.sit("shutting down")
                self._close_patience = 0.0 if self.powered else self._close_patience - self._scheduler.period
            case State.RISING if not self.powered:
                self._prepare()
            case State.RISING | State.STANDING if finished:
                self._enter(State.STANDING, Hold(self._targets))
                self._report_blocked(finished)
            case State.STANDING if self._waited > self._limits.sit_after_seconds:
                self.events.append(f"no request for {self._limits.sit_after_seconds:g} s")
                self.sit("nobody is driving")
            case State.WALKING if self.seat.expired(now):
                self.halt(f"no drive command for {COMMAND_LIFE:g} s")
            case State.SITTING if finished:
                self._go_limp()
                self._report_blocked(finished)

    def _report_blocked(self, ramp: Ramp) -> None:
        self.blocked = [f"{self._robot.joint_names[j]} is blocked and stopped short" for j in ramp.blocked]
        self.events += [f"warning: {text}" for text in self.blocked]

    def _prepare(self) -> None:
        """Still limp, wait for the gyro's bias and for every joint's angle. The ramp starts from those."""
        unsteady = self._servos.unsteady_joints()
        if self._senses.estimator.bias_measured and not unsteady:
            measured = self._servos.angles()
            goal = self._scheduler.policy.start_pose
            self._motion = Ramp(self._robot, self._safety.arm(measured), goal, measured)
        elif self._waited > PREPARE_TIMEOUT:
            cause = f"{unsteady[0]} gives no steady angle" if unsteady else "the robot is not at rest"
            self.fail(Action.SIT, f"cannot rise: {cause}")

    def _walk(self) -> tuple[Inference | None, np.ndarray | None]:
        scheduler = self._scheduler
        try:
            inference = scheduler.infer(self._senses, self.seat.command)
        except PolicyError as error:
            self._policy_failures += 1
            if self._policy_failures >= POLICY_FAILURES:
                self.fail(Action.SIT, str(error))
            return None, None
        self._policy_failures = 0
        wanted = scheduler.blend(inference.targets, self._targets)
        return inference, self._safety.move(wanted, scheduler.period, scheduler.max_step)

    def _start_policy(self) -> None:
        self._policy_failures = 0
        self._scheduler.start(self._targets, float(self._senses.attitude[2]))

    def _end_walk(self, reason: str, overruled: bool = False) -> None:
        if self.state is State.WALKING:
            self.last_stop = reason
            self.events.append(f"stopped: {reason}")
            self.seat.vacate(reason if overruled else None)

    def _go_limp(self) -> None:
        self._safety.release()
        self._enter(State.FAULT if self.fault else State.LIMP)

    def _enter(self, state: State, motion: Ramp | Hold | None = None) -> None:
        if state is not self.state:
            self.events.append(f"{self.state} -> {state}")
        if motion and self._motion:  # Otherwise a joint that is still outside its limits would be thrown in.
            motion.entry_time = self._motion.entry_time
        self.state, self._motion, self._waited, self.blocked = state, motion, 0.0, []

    def _refuse_if_unfit(self, severity: Action) -> None:
        if self.closing:
            raise Refused("the controller is shutting down")
        if self.fault:
            raise Refused(f"a fault is latched ({self.fault}); reset it first")
        if self.alarms and self.alarms[0].action >= severity:
            raise Refused(self.alarms[0].reason)
