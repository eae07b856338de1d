"""The Python client of the command socket. It uses the standard library alone, and so starts quickly."""

import json
import socket
import time
from pathlib import Path
from typing import Any, Self

from controller.protocol import as_reason, encode, home_expanded, socket_path
from hal.errors import SkitterError

MAX_WALK_SECONDS = 30.0
RENEWAL_INTERVAL = 0.1
POLL_INTERVAL = 0.05
POSTURE_TIMEOUT = 60.0
POLICY_TIMEOUT = 60.0

StatusDict = dict[str, Any]


class RequestRefused(SkitterError):
    """The controller declined a request, or could not see it through."""


class Unreachable(SkitterError):
    """No controller answered."""


class Client:
    """Talks to a running controller. Every method returns the robot's status. Use one for each thread.

    It connects when first used, and again after a connection is lost. No request is ever sent twice.
    """

    def __init__(self, path: str | Path | None = None, timeout: float = 5.0) -> None:
        self.path = socket_path(path)
        self._timeout = timeout
        self._socket: socket.socket | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """If this client is driving, the robot stops."""
        if self._socket is not None:
            self._socket.close()
            self._socket = None

    def status(self) -> StatusDict:
        return self._request("status")

    def stand(self, *, wait: bool = True) -> StatusDict:
        status = self._request("stand")
        return self._settle(status, "stand", passing={"rising"}, goal={"standing"}) if wait else status

    def drive(self, vx: float = 0.0, vy: float = 0.0, yaw_rate: float = 0.0) -> StatusDict:
        """Walk at these speeds, in m/s and rad/s. The robot stops unless it is called again within 0.5 s."""
        return self._request("drive", vx=float(vx), vy=float(vy), yaw_rate=float(yaw_rate))

    def walk(
        self, seconds: float, vx: float | None = None, vy: float = 0.0, yaw_rate: float = 0.0
    ) -> StatusDict:
        """Drive for a time, then stop. With no speed given, it goes straight at the policy's top speed."""
        command = plan_walk(self.status()["command_limits"], seconds, vx, vy, yaw_rate)
        end = time.monotonic() + seconds
        try:
            while (left := end - time.monotonic()) > 0:
                self.drive(*command)
                time.sleep(min(left, RENEWAL_INTERVAL))
        except BaseException:
            self.close()  # Ends our own walk, and nobody else's.
            raise
        return self.stop()

    def stop(self, *, wait: bool = True) -> StatusDict:
        """Stop walking and stand still, whoever is driving."""
        status = self._request("stop")
        return self._settle(status, "stop", passing={"walking"}) if wait else status

    def sit(self, *, wait: bool = True) -> StatusDict:
        status = self._request("sit")
        return self._settle(status, "sit", passing={"sitting"}, goal={"limp", "fault"}) if wait else status

    def estop(self, reason: object = "asked by a client") -> StatusDict:
        """The emergency stop. It latches until `reset`."""
        return self._settle(self._request("estop", reason=as_reason(reason)), "stop")

    def reset(self) -> StatusDict:
        return self._settle(self._request("reset"), "reset")

    def switch_policy(self, source: str | Path) -> StatusDict:
        """By a shipped policy's name, or by the path of a file that the controller can read."""
        path = home_expanded(source)
        named = path.absolute() if path.suffix or len(path.parts) > 1 else source
        return self._settle(self._request("policy", POLICY_TIMEOUT, source=str(named)), "switch")

    def _settle(
        self, status: StatusDict, verb: str, passing: set[str] | None = None, goal: set[str] | None = None
    ) -> StatusDict:
        """Wait until a tick has taken the request up, and the robot has left the `passing` states."""
        # The tick that was under way may have begun before the request arrived.
        taken_up = status["ticks"] + 2
        deadline = time.monotonic() + POSTURE_TIMEOUT
        while status["ticks"] < taken_up or status["state"] in (passing or ()):
            if time.monotonic() > deadline:
                break
            time.sleep(POLL_INTERVAL)
            status = self.status()
        if status["state"] in (passing or ()) or (goal and status["state"] not in goal):
            reason = status["fault"] or "; ".join(status["warnings"]) or f"it is {status['state']}"
            raise RequestRefused(f"the robot did not {verb}: {reason}")
        return status

    def _request(self, name: str, timeout: float | None = None, **fields: float | str) -> StatusDict:
        try:
            reply = self._exchange(encode({"request": name, **fields}), timeout or self._timeout)
        except BaseException as error:
            self.close()  # Or its reply would be taken for the next request's.
            if isinstance(error, OSError | ValueError):
                raise Unreachable(f"{self.path}: {_explain(error)}") from None
            raise
        if not reply["ok"]:
            raise RequestRefused(reply["error"])
        return reply["status"]

    def _exchange(self, request: bytes, timeout: float) -> dict[str, Any]:
        if self._socket is None:
            self._socket = socket.socket(socket.AF_UNIX)
            self._socket.settimeout(timeout)
            self._socket.connect(str(self.path))
        self._socket.settimeout(timeout)
        self._socket.sendall(request)
        reply = b""
        while not reply.endswith(b"\n"):
            if not (received := self._socket.recv(65536)):
                raise ConnectionResetError
            reply += received
        return json.loads(reply)


def plan_walk(
    limits: dict[str, list[float]],
    seconds: float,
    vx: float | None = None,
    vy: float = 0.0,
    yaw_rate: float = 0.0,
) -> tuple[float, float, float]:
    """The command of a timed walk. Without `vx`, a turn or a sidestep gets the least that is allowed."""
    if not 0 < seconds <= MAX_WALK_SECONDS:
        raise SkitterError(f"a walk lasts more than 0 and at most {MAX_WALK_SECONDS:g} s, not {seconds:g}")
    if vx is None:
        lower, upper = limits["vx"]
        vx = min(max(0.0, lower), upper) if vy or yaw_rate else upper
    return vx, vy, yaw_rate


def _explain(error: Exception) -> str:
    match error:
        case FileNotFoundError() | ConnectionRefusedError():
            return "no controller is listening; start `skitter run` or the skitter service"
        case PermissionError():
            return "permission denied; join the socket's group (skitter, for the service) and log in again"
        case TimeoutError():
            return "the controller does not answer"
        case ConnectionError():
            return "the controller closed the connection"
        case ValueError():
            return "what answers here is not a skitter controller"
    return str(error)
