"""The command socket. It shares the loop with the ticks, so no client gets more than a sliver of it."""

import asyncio
import fcntl
import itertools
import socket
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from pydantic_core import to_json

from controller.loop import Controller
from controller.protocol import MAX_REQUEST_BYTES, VERSION, Request, parse_request
from controller.recording_format import ANGLES
from controller.status import Status
from hal.errors import SkitterError
from policies.metadata import Command

MAX_CLIENTS = 16
MAX_WAITING_REQUESTS = 8
"""More are refused: a queue of drive requests would keep the robot walking after their sender had gone."""
TURN_GAP = 0.002
"""Seconds between any two requests or new connections, whoever they come from."""


@contextmanager
def listen(path: Path) -> Iterator[socket.socket]:
    """Claim the socket for this process. Only its user and its group may connect."""
    with ExitStack() as stack:
        try:
            if path.exists() and not path.is_socket():
                raise SkitterError(f"{path}: it exists and is not a socket; name another with --socket")
            path.parent.mkdir(parents=True, exist_ok=True)
            # The kernel drops this lock when a controller dies, which tells a stale socket from a live one.
            lock = stack.enter_context(Path(f"{path}.lock").open("a"))
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if path.is_socket():
                path.unlink()
            listener = stack.enter_context(socket.socket(socket.AF_UNIX))
            listener.bind(str(path))
            stack.callback(path.unlink, missing_ok=True)
            path.chmod(0o660)
        except BlockingIOError:
            cause = "a controller is already running on this socket"
            raise SkitterError(f"{path}: {cause}; stop it, or name another --socket") from None
        except OSError as error:
            cause = f"cannot listen here: {error.strerror or error}"
            raise SkitterError(f"{path}: {cause}; name another --socket") from None
        listener.listen()
        listener.setblocking(False)
        yield listener


@dataclass(eq=False)
class _Peer:
    name: str
    socket: socket.socket
    heard: float


class Server:
    def __init__(
        self,
        controller: Controller,
        listener: socket.socket,
        *,
        warning: Callable[[], str | None] = lambda: None,
    ) -> None:
        """`warning` adds to the controller's own."""
        self._controller, self._listener, self._warning = controller, listener, warning
        self._peers: dict[_Peer, asyncio.Task[None]] = {}
        self._turn, self._loading = asyncio.Lock(), asyncio.Lock()
        self._last_turn = 0.0

    async def serve(self) -> None:
        """Until it is cancelled."""
        try:
            for number in itertools.count(1):
                with suppress(OSError):  # Such as no descriptor left: the ticks must go on.
                    connection, _ = await asyncio.get_running_loop().sock_accept(self._listener)
                    self._admit(_Peer(f"client {number}", connection, time.monotonic()))
                await asyncio.sleep(TURN_GAP)
        finally:
            for task in self._peers.values():
                task.cancel()
            await asyncio.gather(*self._peers.values(), return_exceptions=True)

    def _admit(self, peer: _Peer) -> None:
        # A newcomer may bring an emergency stop, so the one that has been quiet longest makes way.
        if len(self._peers) >= MAX_CLIENTS:
            self._peers[min(self._peers, key=lambda other: other.heard)].cancel()
        self._peers[peer] = asyncio.create_task(self._converse(peer))
        self._peers[peer].add_done_callback(lambda _: self._forget(peer))

    def _forget(self, peer: _Peer) -> None:
        del self._peers[peer]
        peer.socket.close()
        self._controller.disconnect(peer.name)

    async def _converse(self, peer: _Peer) -> None:
        loop, unfinished = asyncio.get_running_loop(), b""
        with suppress(OSError):
            while received := await loop.sock_recv(peer.socket, 2 * MAX_REQUEST_BYTES):
                *lines, unfinished = (unfinished + received).split(b"\n", MAX_WAITING_REQUESTS)
                if b"\n" in unfinished or len(unfinished) > MAX_REQUEST_BYTES:
                    limits = f"{MAX_WAITING_REQUESTS} requests at once, of at most {MAX_REQUEST_BYTES} bytes"
                    _send(peer, {"ok": False, "error": f"a client may send at most {limits} each"})
                    return
                for line in lines:
                    _send(peer, await self._answer(peer, line))
                await asyncio.sleep(0)  # sock_recv does not yield while bytes keep coming.

    async def _answer(self, peer: _Peer, line: bytes) -> dict[str, Any]:
        try:
            async with self._turn:
                if (wait := self._last_turn + TURN_GAP - time.monotonic()) > 0:
                    await asyncio.sleep(wait)
                self._last_turn = time.monotonic()
                request = parse_request(line)
                peer.heard = self._last_turn
                self._apply(peer, request)
            if request.name == "policy":
                async with self._loading:
                    await self._controller.switch_policy(request.fields["source"])
        except SkitterError as error:
            return {"ok": False, "error": str(error)}
        return {"ok": True, "protocol": VERSION, "status": self._status()}

    def _apply(self, peer: _Peer, request: Request) -> None:
        controller = self._controller
        match request.name:
            case "stand":
                controller.stand()
            case "drive":
                controller.drive(Command(**request.fields), peer.name)
            case "stop":
                controller.stop(peer.name)
            case "sit":
                controller.sit()
            case "estop":
                controller.estop(f"emergency stop: {request.fields['reason']}")
            case "reset":
                controller.reset()

    def _status(self) -> dict[str, Any]:
        status = self._controller.status()
        warning = self._warning()
        return {field.name: getattr(status, field.name) for field in fields(Status)} | {
            "command": status.command._asdict(),
            "attitude": dict(zip(ANGLES, map(float, status.attitude), strict=True)),
            "warnings": [*status.warnings, warning] if warning else status.warnings,
        }


def _send(peer: _Peer, reply: dict[str, Any]) -> None:
    """Never waits. A client that has stopped reading gets an OSError here, and so is dropped."""
    peer.socket.sendall(to_json(reply, inf_nan_mode="null") + b"\n")
