"""A TCP relay on 127.0.0.1 with a delay and a bandwidth that its connections share. It needs no netem.

Usage: slow_link.py PORT SERVER_PORT ROUND_TRIP_SECONDS BYTES_A_SECOND
"""
import asyncio
import contextlib
import sys
import time

# As in a router's queue, a sender is held up once this much waits for the line.
QUEUE_SECONDS = 0.02


class Direction:
    def __init__(self, delay, rate):
        self.delay, self.rate, self.free_at = delay, rate, 0.0

    async def carry(self, reader, writer):
        on_the_way = asyncio.Queue()
        delivery = asyncio.create_task(self.deliver(on_the_way, writer))
        with contextlib.suppress(ConnectionError):
            while data := await reader.read(1 << 16):
                self.free_at = max(self.free_at, time.monotonic()) + len(data) / self.rate
                on_the_way.put_nowait((self.free_at + self.delay, data))
                await asyncio.sleep(max(0, self.free_at - time.monotonic() - QUEUE_SECONDS))
        on_the_way.put_nowait(None)
        await delivery

    @staticmethod
    async def deliver(on_the_way, writer):
        with contextlib.suppress(ConnectionError), contextlib.closing(writer):
            while packet := await on_the_way.get():
                await asyncio.sleep(max(0, packet[0] - time.monotonic()))
                writer.write(packet[1])
                await writer.drain()


async def main(port, server_port, round_trip, rate):
    out, back = Direction(round_trip / 2, rate), Direction(round_trip / 2, rate)

    async def relay(reader, writer):
        server_reader, server_writer = await asyncio.open_connection("127.0.0.1", int(server_port))
        await asyncio.gather(out.carry(reader, server_writer), back.carry(server_reader, writer))

    await (await asyncio.start_server(relay, "127.0.0.1", int(port))).serve_forever()


if __name__ == "__main__":
    asyncio.run(main(*map(float, sys.argv[1:])))
