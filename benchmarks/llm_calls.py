"""Times `predict` with model=llm against scripts that use the openai client directly.

python benchmarks/llm_calls.py

A server on loopback replies to each of 500 texts after 0.2 s, so no hosted service is called.
"""

import os
import sys
import time
from pathlib import Path

import pandas as pd

from measure import DATA, empty_folder, python

sys.path.append(str(Path(__file__).absolute().parents[1] / "tests"))
from chat_server import ChatServer

TEXTS, LATENCY = 500, 0.2
SCRIPT = """
import csv, sys, openai
from concurrent.futures import ThreadPoolExecutor
client = openai.OpenAI()
def ask(row):
    messages = [{"role": "user", "content": row["text"]}]
    completion = client.chat.completions.create(model="mock", messages=messages)
    return completion.choices[0].message.content
print(list(ThreadPoolExecutor(int(sys.argv[1])).map(ask, csv.DictReader(open("texts.csv")))))
"""


def main() -> None:
    texts = pd.read_csv(DATA / "headlines/test.csv")[["text"]].drop_duplicates().head(TEXTS)
    with empty_folder(), ChatServer(lambda _: time.sleep(LATENCY) or "sport") as server:
        os.environ.update(OPENAI_BASE_URL=server.url, OPENAI_API_KEY=server.key)
        os.environ["XDG_CACHE_HOME"] = str(Path("cache").absolute())
        texts.to_csv("texts.csv", index=False)
        data = "dataset=table", "dataset.path=texts.csv", "dataset.classes=[sport,world]"
        python("-m", "textsweep", *data, "model=llm", "model.name=mock", "hydra.run.dir=prompt")
        predict = "-m", "textsweep", "predict", "prompt", "texts.csv"
        seconds = {
            "textsweep": python(*predict).seconds,
            "textsweep again, from the cache": python(*predict).seconds,
            "a script with 8 threads": python("-c", SCRIPT, 8).seconds,
            "a script with a plain loop": python("-c", SCRIPT, 1).seconds,
        }
    print(f"The latency alone, with 8 calls at once: {TEXTS * LATENCY / 8:.1f} s")
    for name, value in seconds.items():
        print(f"{name}: {value:.1f} s, {value / seconds['textsweep']:.2f} times textsweep's")


if __name__ == "__main__":
    main()
