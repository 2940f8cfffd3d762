"""Just enough HTTP/1.1 for the SDKs, cheap enough to stay out of a benchmark's way."""

import asyncio
import json
import socket
import threading
from dataclasses import dataclass, field


@dataclass
class HttpRequest:
    method: str
    path: str
    headers: dict
    body: bytes
    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter

    async def trickle(self):
        """Send a reply that never ends, a byte at a time, until the client hangs up."""
        self.writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: 1000000\r\n\r\n")
        while await self.client_waits(0.01):
            self.writer.write(b" ")

    async def client_waits(self, seconds):
        """Let time pass, or with None all of it. False as soon as the client hangs up."""
        try:
            async with asyncio.timeout(seconds):
                await self.reader.read(1)
        except TimeoutError:
            return True
        except ConnectionError:
            pass
        return False


@dataclass
class HttpResponse:
    status: int = 200
    body: object = b""
    """Bytes are sent as they are, text as a web page, anything else as JSON."""
    headers: dict = field(default_factory=dict)

    def encode(self):
        body, kind = self.body, "application/json"
        if isinstance(body, str):
            body, kind = body.encode(), "text/html"
        elif not isinstance(body, bytes):
            body = json.dumps(body).encode()
        headers = {"Content-Type": kind, "Content-Length": len(body), **self.headers}
        lines = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
        return f"HTTP/1.1 {self.status} Status\r\n{lines}\r\n".encode() + body


class LoopbackServer:
    """Serves `handle` from a background thread. An exception in it is raised again on leaving."""

    def __init__(self):
        self.bytes_received = 0
        self.connections = 0
        self._errors = []

    async def handle(self, request):
        """The response, or None to drop the connection."""
        raise NotImplementedError

    def __enter__(self):
        listener = socket.create_server(("127.0.0.1", 0), backlog=1024)
        self.url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        self._loop = asyncio.new_event_loop()
        self._stop = asyncio.Event()
        self._thread = threading.Thread(target=self._run, args=(listener,), daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *exception):
        self._loop.call_soon_threadsafe(self._stop.set)
        self._thread.join()
        if self._errors:
            raise self._errors[0]

    def _run(self, listener):
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(self._serve(listener))

    async def _serve(self, listener):
        server = await asyncio.start_server(self._converse, sock=listener, backlog=1024, limit=2**20)
        await self._stop.wait()
        server.close()

    async def _converse(self, reader, writer):
        self.connections += 1
        writer.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        try:
            while response := await self.handle(await self._read(reader, writer)):
                writer.write(response.encode())
                await writer.drain()
        except (asyncio.IncompleteReadError, ConnectionError, asyncio.CancelledError):
            pass
        except Exception as error:
            self._errors.append(error)
        finally:
            writer.transport.abort()

    async def _read(self, reader, writer):
        head = await reader.readuntil(b"\r\n\r\n")
        first, *lines = head.decode("latin-1").rstrip().split("\r\n")
        method, path, _ = first.split(" ")
        headers = {name.lower(): value.strip() for name, _, value in (line.partition(":") for line in lines)}
        body = await reader.readexactly(int(headers.get("content-length", 0)))
        self.bytes_received += len(head) + len(body)
        return HttpRequest(method, path, headers, body, reader, writer)
