"""The process that runs an operator's host code."""

import os
import signal
import socket
import subprocess
import tempfile
import weakref
from collections.abc import Iterable
from pathlib import Path
from typing import IO

from ascsim.operators.tiling import protocol
from ascsim.operators.tiling.errors import FailureKind, LogRecord, TilingError, parse_log_record
from ascsim.operators.tiling.protocol import Reader, Reply, pack_bytes, pack_integers, pack_string
from ascsim.support.symbolizer import SourceLocation, symbolize_offsets
lazy from ascsim.operators.tiling import library

MAX_LOG_RECORDS = 100
MAX_OUTPUT_SIZE = 4096
# The process times itself out, which gives a call stack. This margin is for one that cannot.
_TIMEOUT_MARGIN_SECONDS = 5


class HostProcess:
    """Sends requests to one process. A request that raises leaves it closed."""

    def __init__(self, executable: Path, timeout: float) -> None:
        self._executable, self._timeout = executable, timeout
        self._owner_pid = os.getpid()
        self._log: list[LogRecord] = []
        self._output = tempfile.TemporaryFile("a+b", buffering=0)  # noqa: SIM115
        self._socket, child_socket = socket.socketpair()
        self._socket.settimeout(timeout + _TIMEOUT_MARGIN_SECONDS)
        with child_socket:
            self._process = subprocess.Popen(
                [executable, str(child_socket.fileno()), str(max(1, round(timeout * 1e6)))],
                stdin=subprocess.DEVNULL,
                stdout=self._output,
                stderr=self._output,
                pass_fds=[child_socket.fileno()],
                process_group=0,  # Ctrl-C in an interactive session must not end an idle process
            )
        self.close = weakref.finalize(self, _release, self._process, self._owner_pid, self._socket, self._output)

    @property
    def is_usable(self) -> bool:
        """False after a failure, and in a forked child, which must not share the socket."""
        return self.close.alive and self._owner_pid == os.getpid() and self._process.poll() is None

    def send_request(self, function_name: str, request: bytes) -> Reader:
        """Return the reply. `function_name` names the host function in errors."""
        self._log = []
        self._output.truncate(0)
        try:
            return self._exchange(function_name, request)
        except BaseException:
            self.close()
            raise

    def create_refusal(self, reason: str, function_address: int) -> TilingError:
        """Return the error for the last request, at its first log record or else at the function."""
        logged = next((record.location for record in self._log if record.location), None)
        return self._create_error("refused", reason, logged or self._find_location([function_address]))

    def _exchange(self, function_name: str, request: bytes) -> Reader:
        try:
            self._send(request)
            while True:
                reply = Reader(self._receive(int.from_bytes(self._receive(protocol.WORD_SIZE), "little")))
                match kind := Reply(reply.read_integer()):
                    case Reply.RESULT:
                        return reply
                    case Reply.LOG:
                        if len(self._log) < MAX_LOG_RECORDS:
                            self._log.append(parse_log_record(reply.read_string()))
                    case Reply.LIBRARY_CALL:
                        self._send(_call_library(reply.read_string(), protocol.unpack_integers(reply.read_bytes())))
                    case _:
                        raise self._read_failure(function_name, kind, reply)
        except TimeoutError:
            raise self._create_error("timeout", self._describe_timeout(function_name)) from None
        except ConnectionError:
            status = self._process.wait(_TIMEOUT_MARGIN_SECONDS)
            raise self._create_error("crash", f"{function_name} ended its process with status {status}") from None

    def _send(self, message: bytes) -> None:
        try:  # noqa: SIM105
            self._socket.sendall(pack_integers(len(message)) + message)
        except ConnectionError:
            pass  # a process that failed in a static initializer has left its report in the socket

    def _receive(self, size: int) -> bytes:
        data = bytearray()
        while len(data) < size:
            if not (chunk := self._socket.recv(size - len(data))):
                raise ConnectionError
            data += chunk
        return bytes(data)

    def _read_failure(self, function_name: str, kind: Reply, reply: Reader) -> TilingError:
        signal_number, text = reply.read_integer(), reply.read_string()
        frames = [address for address in protocol.unpack_integers(reply.read_bytes()) if address]
        # A return address follows its call. A faulting instruction is rarely the first of its line at -O0.
        location = self._find_location(address - 1 for address in frames)
        self._process.wait(_TIMEOUT_MARGIN_SECONDS)  # it flushes its output last
        match kind:
            case Reply.UNSUPPORTED:
                return self._create_error("unsupported", f"unsupported: ascsim does not model {text}", location)
            case Reply.INVALID_ARGUMENT:
                return self._create_error("refused", text, location)
            case Reply.EXCEPTION:
                return self._create_error("crash", f"{function_name} threw an exception: {text}", location)
            case _ if signal_number == signal.SIGALRM:
                return self._create_error("timeout", self._describe_timeout(function_name), location)
        cause = f"{signal.Signals(signal_number).name} ({signal.strsignal(signal_number)})"
        return self._create_error("crash", f"{function_name} crashed with {cause}", location)

    def _describe_timeout(self, function_name: str) -> str:
        return f"{function_name} did not return within the timeout of {self._timeout:g} s"

    def _create_error(self, kind: FailureKind, reason: str, location: SourceLocation | None = None) -> TilingError:
        self._output.seek(max(0, self._output.seek(0, os.SEEK_END) - MAX_OUTPUT_SIZE))
        return TilingError(kind, reason, location, self._log, self._output.read().decode(errors="replace"))

    def _find_location(self, addresses: Iterable[int]) -> SourceLocation | None:
        """Return the location of the first address that is in the user's code."""
        chains = symbolize_offsets(bytes(self._executable), list(addresses))
        return next((SourceLocation(frame.file, frame.line) for chain in chains for frame in chain), None)


def _call_library(name: str, arguments: tuple[int, ...]) -> bytes:
    try:
        results = library.call_function(name, arguments)
    except NotImplementedError as error:
        return pack_string(str(error)) + pack_integers(Reply.UNSUPPORTED)
    except ValueError as error:
        return pack_string(str(error)) + pack_integers(Reply.INVALID_ARGUMENT)
    return pack_bytes(None) + pack_integers(len(results), *results)


def _release(process: subprocess.Popen[bytes], owner_pid: int, connection: socket.socket, output: IO[bytes]) -> None:
    connection.close()
    output.close()
    if owner_pid == os.getpid():
        process.kill()
        process.wait()
