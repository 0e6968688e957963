"""Small data whose right answers are known by construction."""

import csv
import json
import random
from datetime import date, timedelta
from pathlib import Path

import numpy as np

HAN = (
    *("model=han", "embedder=random", "model.hidden_size=8", "model.attention_size=8"),
    *("model.batch_size=10", "model.epochs=8", "model.learning_rate=0.02", "device=cpu"),
)
TRANSFORMER = ("model=transformer", "model.learning_rate=0.01", "model.batch_size=10", "device=cpu")
QUICK = ("explainer=none", "learning_curve=false")
TOPICS = {
    "food": ["soup", "bread", "cheese", "salad", "pepper"],
    "sport": ["goal", "match", "coach", "league", "tennis"],
    "music": ["piano", "choir", "album", "guitar", "drums"],
}
FILLER = ["the", "a", "today", "with", "some", "very", "about", "again", "new", "our"]


def examples(classes=2, each=40, seed=0):
    """(text, label) pairs, sorted by label. Only its class's topic words tell a text's label."""
    draw = random.Random(seed)

    def sentence(topic):
        words = draw.sample(topic, 2) + draw.sample(FILLER, 4)
        return " ".join(draw.sample(words, len(words))).capitalize() + "."

    topics = list(TOPICS.items())[:classes]
    return [
        (" ".join(sentence(topic) for _ in range(draw.randint(1, 3))), label)
        for label, topic in topics
        for _ in range(each)
    ]


def tagged_examples(count=150, seed=0):
    """(text, labels) pairs. A text has two words of each topic among its labels, and no others."""
    draw, rows = random.Random(seed), []
    for _ in range(count):
        labels = [label for label in sorted(TOPICS) if draw.random() < 0.4]
        words = [word for label in labels for word in draw.sample(TOPICS[label], 2)]
        words += draw.sample(FILLER, 4)
        rows.append((" ".join(draw.sample(words, len(words))).capitalize() + ".", labels))
    return rows


def tagged_table(count=150, path="tagged.csv", more=()):
    """The overrides that train on `tagged_examples`, with the labels joined by commas."""
    rows = [(text, ",".join(labels)) for text, labels in [*tagged_examples(count), *more]]
    path = write_csv(path, rows, ("text", "labels"))
    return "dataset=table", f"dataset.path={path}", "dataset.blank_means_none=true"


def pairs(count=200, seed=0):
    """(first, second, shared) rows. `shared` counts the topic words, up to 2, that both have."""
    draw, words, rows = random.Random(seed), [w for ws in TOPICS.values() for w in ws], []
    for _ in range(count):
        chosen, shared = draw.sample(words, 4), draw.randint(0, 2)
        topics = chosen[:2], [*chosen[:shared], *chosen[2 + shared :]]
        fillers = draw.sample(FILLER, 8)
        texts = [*topics[0], *fillers[:4]], [*topics[1], *fillers[4:]]
        rows.append((*(" ".join(draw.sample(text, len(text))) for text in texts), shared))
    return rows


def paired_table(rows, path="pairs.csv"):
    """The overrides that train on rows of two texts and a label."""
    path = write_csv(path, rows, ("subject", "body", "label"))
    return "dataset=table", f"dataset.path={path}", "dataset.pair_columns=[subject,body]"


def tickets(count=200, path="tickets.csv"):
    """A table whose `topic` is told by `subject`, and whose `urgent` by `amount` and `channel`."""
    draw, rows = random.Random(0), []
    for number in range(count):
        topic, other = draw.sample(["food", "sport"], 2)
        subject = " ".join([draw.choice(TOPICS[topic]), *draw.sample(FILLER, 1)])
        body = " ".join([draw.choice(TOPICS[draw.choice([topic, other])]), *draw.sample(FILLER, 6)])
        amount, channel = draw.randrange(100) * 10, draw.choice(["mail", "phone", "chat"])
        urgent = "yes" if amount >= 700 or channel == "phone" else "no"
        day = date(2024, 1, 1) + timedelta(days=number)
        rows.append((f"T-{number}", day, subject, body, amount, channel, topic, urgent))
    header = ("key", "opened", "subject", "body", "amount", "channel", "topic", "urgent")
    return "dataset=table", f"dataset.path={write_csv(path, rows, header)}"


def several_targets(count=300, seed=0):
    """A table with a target of each kind. Each `subject` belongs to one `topic`.

    The words tell the targets, apart from some noise. `tags` has several labels, `stars` is a grade
    and `price` a number. Some rows lack a `topic`, a `subject` or `stars`.
    """
    draw, rows = random.Random(seed), []
    for number in range(count):
        topic, half = draw.choice(sorted(TOPICS)), draw.randrange(2)
        told = TOPICS[topic if draw.random() < 0.85 else draw.choice(sorted(TOPICS))]
        stars, tags = draw.randint(1, 3), draw.sample(["red", "green", "blue"], draw.randint(1, 2))
        words = [draw.choice(told[half::2]), draw.choice(TOPICS[topic]), *tags]
        words += [("awful", "fine", "superb")[stars - 1], *draw.sample(FILLER, 5)]
        rows.append(
            {
                "text": " ".join(draw.sample(words, len(words))),
                "topic": topic if number % 11 else "",
                "subject": f"{topic} {half}" if number % 7 else "",
                "tags": ",".join(tags),
                "stars": str(stars) if number % 5 else "",
                "price": str(round(10 * stars + draw.gauss(0, 2), 2)),
                "shop": f"shop {seed} {number % 30}",
            }
        )
    return rows


def write_rows(path, rows):
    """Write dicts as a CSV file, and return the overrides that read it."""
    write_csv(path, [row.values() for row in rows], list(rows[0]))
    return "dataset=table", f"dataset.path={path}"


def write_csv(path, rows, header=("text", "label")):
    with Path(path).open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([header, *rows])
    return Path(path)


def read_csv(path):
    with Path(path).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def table(classes=2, each=40, path="topics.csv"):
    """The overrides that train on `examples`."""
    return "dataset=table", f"dataset.path={write_csv(path, examples(classes, each))}"


def word_vectors():
    """A topic's words lie along its axis. "violin" is in no example."""
    noise = np.random.default_rng(0)
    topics = [*TOPICS.values(), FILLER]
    axes = {word: at for at, words in enumerate(topics) for word in words} | {"violin": 2}
    return {word: (np.eye(4)[at] + noise.normal(0, 0.05, 4)).round(3) for word, at in axes.items()}


def vector_text():
    return "".join(f"{w} {' '.join(map(str, v))}\n" for w, v in word_vectors().items())


def glove(path="vectors.txt"):
    """The overrides that embed with `word_vectors`."""
    Path(path).write_text(vector_text())
    return "embedder=glove", f"embedder.path={path}"


def treebank(folder="trees"):
    """Sentences in the treebank's format. "superb" and "awful" are the strong words."""
    draw, ratings = random.Random(0), {"superb": 4, "awful": 0, "nice": 3, "dull": 1}

    def tree():
        telling = draw.choice(list(ratings))
        words = draw.sample([telling, *draw.sample(FILLER, 7)], 8)
        leaves = " ".join(f"({ratings.get(word, 2)} {word})" for word in words)
        return f"({ratings[telling]} {leaves})\n"

    Path(folder).mkdir(exist_ok=True)
    for name, count in (("train", 120), ("dev", 30), ("test", 30)):
        Path(folder, f"{name}.txt").write_text("".join(tree() for _ in range(count)))
    return Path(folder)


def sentence_model(folder):
    """A sentence-transformers model of a few kilobytes, with random weights."""
    import torch
    from sentence_transformers import SentenceTransformer
    from transformers import BertConfig, BertModel, BertTokenizer

    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *word_vectors()]
    config = BertConfig(
        vocab_size=len(words),
        hidden_size=16,
        num_hidden_layers=1,
        num_attention_heads=2,
        intermediate_size=8,
        max_position_embeddings=32,
    )
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        BertModel(config).save_pretrained(folder)
    vocabulary = {word: at for at, word in enumerate(words)}
    BertTokenizer(vocab=vocabulary, do_lower_case=True).save_pretrained(folder)
    SentenceTransformer(str(folder), device="cpu").save(str(folder), create_model_card=False)
    return folder


def rated(count=200, path="rated.csv", seed=0, more=()):
    """The overrides for a table whose `stars` is one more than its food words; `price` is noisy."""
    draw, rows = random.Random(seed), []
    for _ in range(count):
        stars = draw.randint(1, 5)
        words = draw.sample(TOPICS["food"], stars - 1) + draw.sample(TOPICS["sport"], 5 - stars)
        words += draw.sample(FILLER, 3)
        price, shop = round(100 * stars + draw.gauss(0, 20), 2), draw.choice(["north", "south"])
        rows.append((" ".join(draw.sample(words, len(words))), stars, price, shop))
    path = write_csv(path, [*rows, *more], ("text", "stars", "price", "shop"))
    return "dataset=table", f"dataset.path={path}"


def noisy(count, seed=0, share=0.5, clarity=0.85):
    """(text, label) pairs that no model gets all right. `share` of them are about food."""
    draw, rows = random.Random(seed), []
    for at in range(count):
        label, other = ("food", "sport") if draw.random() < share else ("sport", "food")
        words = [draw.choice(TOPICS[label if draw.random() < clarity else other]) for _ in "ab"]
        rows.append((" ".join([*words, *draw.sample(FILLER, 5), f"n{seed}x{at}"]), label))
    return rows


GRADES = "dataset.label_column=stars", "dataset.target=ordered"
NUMBERS = "dataset.label_column=price", "dataset.target=number"


def one_line(text):
    """Printed text, without the line breaks that depend on the terminal's width."""
    return " ".join(text.split())


LLM = "model=llm", "model.name=chatty"


def topics_in(text):
    """The topics whose words a text has, which is what a perfect annotator would answer."""
    words = set(text.lower().replace(".", " ").split())
    return sorted(topic for topic, topic_words in TOPICS.items() if words & set(topic_words))


def topic_reply(text):
    return json.dumps({"label": topics_in(text)[0]})


def reply_as_asked(server, text):
    """A perfect annotator's reply, with one topic or a list, as the request's schema asks."""
    (key,) = server.current.request["response_format"]["json_schema"]["schema"]["required"]
    topics = topics_in(text)
    return json.dumps({key: topics if key == "labels" else next(iter(topics), None)})
