"""A bounded load on a webhook on loopback, light enough not to be the bottleneck."""

import asyncio
import re
import time
from pathlib import Path


def resident_megabytes(pid):
    return int(re.search(r"VmRSS:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) * 1024 / 1e6


def rate(hook, request, expected, total, connections):
    """Return requests a second, and how many answers were not a 200 that holds `expected`."""
    left, errors = total, 0

    async def client():
        nonlocal left, errors
        reader, writer = await asyncio.open_connection("127.0.0.1", hook.port, ssl=hook.tls)
        while left > 0:
            left -= 1
            writer.write(request)
            head = await reader.readuntil(b"\r\n\r\n")
            body = await reader.readexactly(int(re.search(rb"content-length: (\d+)", head)[1]))
            errors += not (head.startswith(b"HTTP/1.1 200") and expected in body)
        writer.close()

    async def clients():
        await asyncio.wait_for(asyncio.gather(*(client() for _ in range(connections))), 300)

    started = time.perf_counter()
    asyncio.run(clients())
    return total / (time.perf_counter() - started), errors
