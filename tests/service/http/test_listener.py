"""Connections in the listening socket's backlog."""

import asyncio
import socket
from contextlib import ExitStack

import psutil
import pytest
from processes import start_server, wait_until

from keyphrase.service.http.listener import Backlog, create_listener


class Greeter(asyncio.Protocol):
    def connection_made(self, transport):
        self.transport = transport
        transport.write(b"hello")

    def shutdown(self):
        self.transport.write(b", goodbye")


@pytest.mark.parametrize(("closes", "greeting"), [(False, b"hello"), (True, b"hello, goodbye")])
def test_every_pending_connection_is_served_even_as_the_port_closes(closes, greeting):
    async def collect_greetings():
        with create_listener("127.0.0.1", 0) as listener, ExitStack() as stack:
            address, protocols = listener.getsockname(), []
            clients = [stack.enter_context(socket.create_connection(address)) for _ in range(50)]
            backlog = Backlog(listener, lambda: protocols.append(Greeter()) or protocols[-1])
            if closes:
                listener.close()
                backlog.close()
            received = []
            for client in clients:
                reader, writer = await asyncio.open_connection(sock=client)
                received.append(await reader.readexactly(len(greeting)))
                writer.close()
            backlog.close()
            for protocol in protocols:
                protocol.transport.close()
            return received

    assert asyncio.run(asyncio.wait_for(collect_greetings(), 30)) == [greeting] * 50


def test_a_connection_made_just_before_the_port_closes_may_still_send_its_request():
    with start_server("--threads", 1) as client:
        server = psutil.Process(client.process.pid)
        with socket.create_connection((client.base_url.host, client.base_url.port)) as connection:
            server.terminate()
            wait_until(
                lambda: all(
                    connection.status != "LISTEN" for connection in server.net_connections()
                )
            )
            connection.sendall(b"GET /health HTTP/1.1\r\nHost: a\r\n\r\n")
            assert connection.recv(12) == b"HTTP/1.1 200"
        assert client.process.wait(30) == 0
