"""The OS devices at whose far end an emulated robot sits."""

import os
import pty
import socket
import tty
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Protocol

from hal.errors import SkitterError
from hal.linux_ports import LinuxPorts
from hal.mock.esp32 import EmulatedProxy
from hal.mock.lx_wire import EmulatedWire
from hal.mock.stm32 import EmulatedStm32


class Endpoint(Protocol):
    def watched(self) -> list[int]:
        """The file descriptors on which requests arrive."""

    def due_at(self) -> float:
        """When it has something to do, if no request comes first."""

    def pump(self, ready: list[int]) -> None:
        """Carry what is waiting, in both directions, without blocking."""


class SerialEndpoint:
    def __init__(self, wire: EmulatedWire | EmulatedStm32, descriptor: int) -> None:
        self._wire, self._descriptor = wire, descriptor
        self.due_at = wire.due_at
        os.set_blocking(descriptor, False)

    def watched(self) -> list[int]:
        return [self._descriptor]

    def pump(self, ready: list[int]) -> None:
        try:
            with suppress(BlockingIOError):  # Nobody is reading; on a real UART, too, the bytes are lost.
                if ready and not (request := os.read(self._descriptor, 4096)):
                    raise OSError("it was unplugged")
                if ready:
                    self._wire.write(request)
                if reply := self._wire.read(0):
                    os.write(self._descriptor, reply)
        except OSError as error:
            raise SkitterError(f"the rig's serial port failed: {error.strerror or error}") from None


class ProxyEndpoint:
    """As the vendor's proxy does, it serves any number of clients."""

    def __init__(self, proxy: EmulatedProxy, listener: socket.socket) -> None:
        self._proxy, self._listener = proxy, listener
        self._clients: dict[int, tuple[socket.socket, bytes]] = {}  # Each with its last reply.

    def watched(self) -> list[int]:
        return [self._listener.fileno(), *self._clients]

    def due_at(self) -> float:
        return float("inf")

    def pump(self, ready: list[int]) -> None:
        for descriptor in ready:
            if descriptor in self._clients:
                self._answer(descriptor)
            else:
                client = self._listener.accept()[0]
                client.setblocking(False)
                self._clients[client.fileno()] = client, b""

    def close(self) -> None:
        for client, _ in self._clients.values():
            client.close()

    def _answer(self, descriptor: int) -> None:
        client, last_reply = self._clients.pop(descriptor)
        with suppress(OSError):
            if request := client.recv(256):
                client.send(reply := self._proxy.answer(request, last_reply))
                self._clients[descriptor] = client, reply
                return
        client.close()


@contextmanager
def pseudo_terminal(link: Path) -> Iterator[int]:
    """Its near end stays open, so clients may come and go. `link` gives it a name that does not change."""
    with ExitStack() as stack:
        far_end, near_end = pty.openpty()
        stack.callback(os.close, far_end)
        stack.callback(os.close, near_end)
        tty.setraw(near_end)
        if link.is_symlink() and link.readlink().parent == Path(os.ttyname(near_end)).parent:
            link.unlink()  # A rig that was killed left it.
        link.symlink_to(os.ttyname(near_end))
        stack.callback(link.unlink, missing_ok=True)
        yield far_end


@contextmanager
def serial_port(path: Path, baud: int) -> Iterator[int]:
    with closing(LinuxPorts(path, path, path)) as ports:
        yield ports.serial(baud).fileno()


@contextmanager
def packet_socket(path: Path) -> Iterator[socket.socket]:
    """It replaces a socket only when nothing listens there: a live one may be a real robot's."""
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as listener:
        if path.is_socket() and _abandoned(path):
            path.unlink()
        if os.path.lexists(path):
            trouble = "another program serves this socket" if path.is_socket() else "it exists"
            raise SkitterError(f"{path}: {trouble}; name another path with --port")
        try:
            listener.bind(str(path))
        except OSError as error:
            raise SkitterError(f"{path}: cannot listen here: {error.strerror or error}") from None
        try:
            listener.listen()
            yield listener
        finally:
            path.unlink(missing_ok=True)


def _abandoned(path: Path) -> bool:
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as caller:
        caller.setblocking(False)
        try:
            caller.connect(str(path))
        except OSError as error:
            return isinstance(error, ConnectionRefusedError)
    return False
