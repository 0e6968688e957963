"""Times a whole run of tfidf with svm on 50,000 and 500,000 reviews.

There are not that many real ones, so each is made of sentences drawn from reviews of its stars.
"""

import random
import re

import pandas as pd

from measure import REVIEWS, empty_folder, metrics, textsweep


def write_reviews(count: int) -> None:
    real, draw = pd.read_csv(REVIEWS), random.Random(0)
    split = real.Text.map(re.compile(r"(?<=[.!?]) +").split)
    pools = {
        stars: [s for text in texts for s in text] for stars, texts in split.groupby(real.Score)
    }
    shapes = draw.choices(list(zip(real.Score, split.map(len), strict=True)), k=count)
    rows = [(" ".join(draw.choices(pools[stars], k=size)), stars) for stars, size in shapes]
    pd.DataFrame(rows, columns=["text", "label"]).to_csv("reviews.csv", index=False)


def main() -> None:
    seconds = []
    for count in (50_000, 500_000):
        with empty_folder():
            write_reviews(count)
            cost = textsweep("dataset=table", "dataset.path=reviews.csv", "model=svm")
            stages = (f"{k[5:]} {v:.0f}" for k, v in metrics().items() if k.startswith("time/"))
            print(f"{count:,} reviews: {cost} ({', '.join(stages)})", flush=True)
            seconds.append(cost.seconds)
    print(f"Ten times the reviews: {seconds[1] / seconds[0]:.1f}x")


if __name__ == "__main__":
    main()
