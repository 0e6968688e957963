"""`textsweep serve` beside MLflow's server. Both on loopback."""

import asyncio
import json
import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import cycle, islice
from pathlib import Path
from statistics import median

import pandas as pd
import psutil

from measure import dataset, empty_folder, files, python

TEXTS = list(pd.read_csv(files("banking77")[1])["text"].sample(1_000, random_state=0))


@contextmanager
def server(*command: str) -> Iterator[tuple[int, psutil.Process]]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    process = subprocess.Popen(
        [*command, "--host", "127.0.0.1", "--port", str(port)],
        env=os.environ | {"PATH": path, "MLFLOW_DISABLE_TELEMETRY": "true"},
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    try:
        while process.poll() is None:
            with suppress(ConnectionError), socket.create_connection(("127.0.0.1", port)):
                break
            time.sleep(0.2)
        yield port, psutil.Process(process.pid)
    finally:
        os.killpg(process.pid, signal.SIGKILL)


async def client(port: int, path: str, key: str, seconds: float, first: int = 0) -> list[float]:
    """The time of each request. It writes HTTP itself, since a library would take a whole core."""
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    head = f"POST {path} HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Type: application/json\r\n"
    end, times = time.perf_counter() + seconds, []
    for text in islice(cycle(TEXTS), first, None):
        if (started := time.perf_counter()) > end:
            break
        body = json.dumps({key: [text]}).encode()
        writer.write(f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body)
        headers = (await reader.readuntil(b"\r\n\r\n")).lower()
        length = int(headers.partition(b"content-length:")[2].split()[0])
        assert b"predicted" in await reader.readexactly(length)
        times.append(time.perf_counter() - started)
    writer.close()
    return times


async def load_test(port: int, path: str, key: str, seconds: float) -> tuple[float, float]:
    """A lone request's milliseconds, and the requests a second of 64 clients."""
    await client(port, path, key, 1)
    alone = 1000 * median(await client(port, path, key, 2))
    clients = (client(port, path, key, seconds, 15 * number) for number in range(64))
    return alone, sum(map(len, await asyncio.gather(*clients))) / seconds


def measure(title: str, command: list[str], path: str, key: str, seconds: int = 5) -> None:
    with server(*command) as (port, process):
        alone, rate = asyncio.run(load_test(port, path, key, seconds))
        every = (process, *process.children(recursive=True))
        memory = sum(member.memory_info().rss for member in every) / 1e6
    print(f"{title}: {alone:.2f} ms; {rate:,.0f} a second; {memory:.0f} MB", flush=True)


def main() -> None:
    """Another release, such as the last, may be given as the path of its Python."""
    releases = {"this release": sys.executable} | {path: path for path in sys.argv[1:]}
    for model in (["model=svm"], ["embedder=sentence", "sample=2000"]):
        for release, interpreter in releases.items():
            with empty_folder():
                training = *dataset("banking77"), *model, "explainer=none", "hydra.run.dir=out"
                python("-m", "textsweep", *training, interpreter=interpreter)
                serve = [interpreter, "-m", "textsweep", "serve", "out/model"]
                measure(f"{model[0]}, {release}", serve, "/predict", "texts")
                if interpreter == sys.executable:
                    mlflow = [interpreter, "-m", "mlflow", "models", "serve", "-m", "out/model"]
                    mlflow.append("--env-manager=local")
                    measure(f"{model[0]}, MLflow", mlflow, "/invocations", "inputs")


if __name__ == "__main__":
    main()
