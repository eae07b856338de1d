"""Turn keys that came over a doubtful link into drive commands. Times are passed in, in seconds."""

from collections import deque

Speeds = tuple[float, float, float]

PROBE_INTERVAL = 0.1
MAX_UNANSWERED_PROBES = 50
MAX_KEY_AGE = 0.5
# Terminals report no key release, only repeats. X11 waits 0.66 s for the first; others wait less.
FIRST_PRESS_HOLD = 0.7
REPEAT_HOLD = 0.3
# No keyboard repeats this fast. It is how a backlog looks when tmux, not the user's terminal, answers probes.
BURST_KEYS, BURST_SECONDS = 10, 0.05


class LinkProof:
    """Bounds the age of the terminal's input by asking it, over and over, where its cursor is.

    Answers and keys share one ordered stream, so a key that follows an answer was typed after that
    question was asked. Keys that waited in a stalled link follow only old answers.
    """

    def __init__(self) -> None:
        self._unanswered: deque[float] = deque()
        self._last_asked = self._proven = float("-inf")
        self.round_trip: float | None = None

    def should_ask(self, now: float) -> bool:
        """If it says so, the caller must send a probe."""
        if now - self._last_asked < PROBE_INTERVAL or len(self._unanswered) >= MAX_UNANSWERED_PROBES:
            return False
        self._last_asked = now
        self._unanswered.append(now)
        return True

    def answered(self, now: float) -> None:
        if self._unanswered:
            self._proven = self._unanswered.popleft()
            self.round_trip = now - self._proven

    def is_live(self, now: float) -> bool:
        return now - self._proven <= MAX_KEY_AGE

    @property
    def is_waiting(self) -> bool:
        return bool(self._unanswered)


class Throttle:
    """The command that the user is holding down, if any."""

    def __init__(self) -> None:
        self._command: Speeds | None = None
        self._until = float("-inf")
        self._presses: deque[float] = deque(maxlen=BURST_KEYS)

    def press(self, command: Speeds, now: float) -> None:
        self._presses.append(now)
        if len(self._presses) == BURST_KEYS and now - self._presses[0] < BURST_SECONDS:
            self.release()
        else:
            self.hold(command, now + (REPEAT_HOLD if self.command(now) == command else FIRST_PRESS_HOLD))

    def hold(self, command: Speeds, until: float) -> None:
        self._command, self._until = command, until

    def release(self) -> None:
        self._command = None

    def command(self, now: float) -> Speeds | None:
        return self._command if now < self._until else None


def steer(limits: dict[str, list[float]], forward: float, left: float, turn: float) -> Speeds | None:
    """Scale shares, -1 to 1, by a policy's limits. None if it can go in none of the directions asked.

    So a policy with one fixed pace walks when asked forward, and never when asked backward.
    """
    spans = [limits["vx"], limits["vy"], limits["yaw_rate"]]
    wanted = [
        share * max(upper if share > 0 else -lower, 0.0)
        for share, (lower, upper) in zip((forward, left, turn), spans, strict=True)
    ]
    vx, vy, yaw_rate = (
        min(max(speed, lower), upper) for speed, (lower, upper) in zip(wanted, spans, strict=True)
    )
    return (vx, vy, yaw_rate) if any(wanted) and forward * vx >= 0 else None
