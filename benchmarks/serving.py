"""`textsweep serve` from an export's own environment, beside MLflow's server. Both on loopback."""

import http.client
import json
import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from itertools import cycle
from pathlib import Path
from statistics import median

import pandas as pd
import psutil

from measure import dataset, empty_folder, files, python, textsweep
from textsweep import load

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


def client(port: int, path: str, key: str, seconds: float) -> list[float]:
    """The time of each request. Any error stops the benchmark."""
    connection, times = http.client.HTTPConnection("127.0.0.1", port), []
    end = time.perf_counter() + seconds
    for text in cycle(TEXTS):
        if (started := time.perf_counter()) > end:
            break
        body = json.dumps({key: [text]}).encode()
        connection.request("POST", path, body, {"Content-Type": "application/json"})
        with connection.getresponse() as answer:
            assert (answer.status, b"predicted" in answer.read()) == (200, True)
        times.append(time.perf_counter() - started)
    return times


def measure(title: str, command: list[str], path: str, key: str, seconds: int) -> None:
    with server(*command) as (port, process), ThreadPoolExecutor(64) as pool:
        client(port, path, key, 2)
        alone, memory = 1000 * median(client(port, path, key, 4)), []
        clients = [pool.submit(client, port, path, key, seconds) for _ in range(64)]
        for _ in range(4):
            time.sleep(seconds / 4)
            every = (process, *process.children(recursive=True))
            memory.append(round(sum(member.memory_info().rss for member in every) / 1e6))
        rate = sum(len(future.result()) for future in clients) / seconds
    print(
        f"{title}: {alone:.2f} ms; with 64 clients {rate:,.0f} a second, in MB {memory}", flush=True
    )


def main() -> None:
    with empty_folder():
        quick = "candidate=static_beside", "explainer=none", "learning_curve=false"
        textsweep(*dataset("banking77"), *quick)
        python("-m", "textsweep", "export", "out", "-o", "served")
        subprocess.run([sys.executable, "-m", "venv", "env"], check=True)
        subprocess.run(["env/bin/pip", "install", "-qr", "served/requirements.txt"], check=True)
        size = sum(path.lstat().st_size for path in Path("env").rglob("*"))
        print(f"Its environment: {size / 1e6:.0f} MB")

        classifier, times = load("served"), []
        for text in TEXTS * 4:
            started = time.perf_counter()
            classifier.predict([text])
            times.append(time.perf_counter() - started)
        print(f"In process: {1000 * median(times):.2f} ms")
        ours = ["env/bin/textsweep", "serve", "served"]
        measure("serve", ours, "/predict", "texts", 60)
        measure("serve --workers 2", [*ours, "--workers", "2"], "/predict", "texts", 8)
        mlflow = [
            sys.executable,
            "-m",
            "mlflow",
            "models",
            "serve",
            "-m",
            "served",
            "--env-manager=local",
        ]
        measure("MLflow", mlflow, "/invocations", "inputs", 8)


if __name__ == "__main__":
    main()
