"""Writes the guides' sample files into the current folder.

The texts are put together from model-written phrases, and labelled by construction. Scores on them
show how the commands work, and nothing about real data.
"""

import csv
import random
from pathlib import Path

PROBLEMS = {
    "billing": [
        *("I was charged twice", "the invoice shows the wrong amount", "my refund has not come"),
        *("my card was declined", "there is a fee that I do not know", "I paid for express"),
    ],
    "shipping": [
        *("the parcel is late", "the courier left it in the rain", "tracking has not moved"),
        *("it went to my old address", "the box came open", "my order has not come"),
    ],
    "account": [
        *("I cannot log in", "the reset link has expired", "my profile shows the wrong name"),
        *("I want to change my email", "the app locks me out", "I need to update my address"),
    ],
}
REWORDED = {
    "I was charged twice": "you took two payments from me",
    "my refund has not come": "I am still waiting for my money back",
    "my card was declined": "the payment did not go through",
    "the parcel is late": "the delivery is overdue",
    "it went to my old address": "you sent it to where I used to live",
    "the box came open": "the package arrived damaged",
    "I cannot log in": "signing in fails",
    "I want to change my email": "please use a new email for me",
}
ISSUES = {
    "double charge": ("billing", "I was charged twice"),
    "refund": ("billing", "my refund has not come"),
    "delay": ("shipping", "the parcel is late"),
    "damage": ("shipping", "the box came open"),
    "login": ("account", "I cannot log in"),
    "email change": ("account", "I want to change my email"),
}
SUBJECTS = {"billing": "payment", "shipping": "delivery", "account": "profile"}
UNCLEAR = ["something is wrong with my order", "nothing works", "this is the third time"]
OFF_TOPIC = ["are you hiring", "we sell cheap pens", "what a lovely logo", "is it going to snow"]
OPENINGS = ["Hello,", "Hi team,", "Sorry, but", "Once again", "Good morning,", "Urgent:", "Well,"]
TIMES = ["today", "since Monday", "this week", "as of last night", "for two days", "again", "now"]
CLOSINGS = ["Please help.", "Thanks!", "What can I do?", "Call me.", "Any news?", "Regards.", ""]
SPANISH = {
    "buena": ["llegó rapidísimo", "me encantó", "funciona de maravilla", "calidad excelente"],
    "mala": ["llegó roto", "no me gustó nada", "dejó de funcionar", "calidad malísima"],
}
PRAISE = ["fits well", "lovely colour", "came early", "soft", "good value", "well sewn"]
COMPLAINTS = ["too tight", "faded fast", "came late", "itchy", "overpriced", "seams split"]
THINGS = ["La cafetera", "El móvil", "La lámpara", "El reloj", "La mochila", "El teclado"]
ENDINGS = ["la verdad", "en mi opinión", "tras un mes", "desde el primer día", "sin duda"]

draw = random.Random(0)


def ticket(*problems: str) -> str:
    parts = draw.choice(OPENINGS), " and ".join(problems), draw.choice(TIMES)
    return f"{' '.join(parts)}. {draw.choice(CLOSINGS)}".strip()


def tickets(count: int, billing: int | None = None) -> list[tuple[str, str]]:
    """One in ten does not say what it is about. `billing` is that team's weight."""
    teams = draw.choices(sorted(PROBLEMS), [1, billing, 1] if billing else None, k=count)
    return [
        (ticket(draw.choice(PROBLEMS[t] if draw.random() < 0.9 else UNCLEAR)), t) for t in teams
    ]


def review() -> tuple[object, ...]:
    """Each complaint costs about a star, and 10 in refunds."""
    count = draw.randint(0, 4)
    remarks = draw.sample(COMPLAINTS, count) + draw.sample(PRAISE, 4 - count)
    stars = min(5, max(1, round(draw.gauss(5 - count, 0.4))))
    refund = round(abs(draw.gauss(10 * count, 3)), 2)
    return ", ".join(draw.sample(remarks, 4)), stars, refund, draw.choice(["web", "store"])


def ticket_pair() -> tuple[str, str, str]:
    """Two tickets, which are duplicates if they report the same problem, in whatever words."""
    problem, other = draw.sample(sorted(REWORDED), 2)
    is_duplicate = draw.random() < 0.5
    second = problem if is_duplicate else other
    earlier, later = ticket(problem), ticket(draw.choice([second, REWORDED[second]]))
    return earlier, later, "duplicate" if is_duplicate else "different"


def votes(team: str) -> tuple[str, str, str]:
    """The answers of a careful annotator who skips some rows, a hasty one, and an LLM."""
    ann, bob, llm = (
        team if draw.random() < care else draw.choice(sorted(PROBLEMS)) for care in (0.95, 0.5, 0.6)
    )
    reply = draw.choices([llm, f"**{llm.title()}**", "I cannot tell."], [10, 9, 1])[0]
    return ann if draw.random() < 0.8 else "", bob, reply


def triaged_ticket() -> tuple[str, str, str, str]:
    """A ticket with its team, issue and priority. One in five names only its team's subject."""
    issue = draw.choice(sorted(ISSUES))
    team, problem = ISSUES[issue]
    text = ticket(problem if draw.random() < 0.8 else f"it is about my {SUBJECTS[team]}")
    priority = {"Urgent:": "high", "Once": "medium", "Sorry,": "medium"}.get(text.split()[0], "low")
    return (
        text,
        team if draw.random() < 0.99 else draw.choice(sorted(PROBLEMS)),
        issue,
        priority if draw.random() < 0.8 else "",
    )


def write(name: str, header: list[str], rows: list[tuple[object, ...]]) -> None:
    with Path(name).open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([header, *rows])
    print(f"{name}: {len(rows)} rows of {' and '.join(header)}")


def main() -> None:
    clean = tickets(600)
    write("tickets.csv", ["text", "team"], [*clean])
    write("june.csv", ["text", "team"], [*tickets(200)])
    write("unlabelled.csv", ["text"], [(text,) for text, _ in tickets(300)])
    stray = [(ticket(draw.choice(OFF_TOPIC)), "other") for _ in range(60)]
    write("inbox.csv", ["text", "team"], [*clean, *stray])
    noisy = [(text, "billing" if at % 20 == 0 else team) for at, (text, team) in enumerate(clean)]
    write("noisy.csv", ["text", "team"], [*noisy])
    several = [draw.sample(sorted(PROBLEMS), draw.randint(1, 2)) for _ in range(400)]
    texts = [ticket(*(draw.choice(PROBLEMS[team]) for team in teams)) for teams in several]
    write("tagged.csv", ["text", "tags"], [*zip(texts, map(",".join, several), strict=True)])
    moods = draw.choices(sorted(SPANISH), k=200)
    opinions = [
        f"{draw.choice(THINGS)}: {draw.choice(SPANISH[mood])}, {draw.choice(ENDINGS)}."
        for mood in moods
    ]
    write("opiniones.csv", ["texto", "nota"], [*zip(opinions, moods, strict=True)])
    write("reviews.csv", ["text", "stars", "refund", "shop"], [review() for _ in range(500)])
    july = [
        (f"2025-07-{day:02}", text, team)
        for day in range(7, 28)
        for text, team in tickets(40, billing=1 if day < 21 else 5)
    ]
    write("july.csv", ["sent", "text"], [row[:2] for row in july])
    write("july_sample.csv", ["sent", "text", "team"], [*draw.sample(july, 150)])
    pairs = [ticket_pair() for _ in range(620)]
    write("pairs.csv", ["earlier", "later", "label"], [*pairs[:600]])
    write("new_pairs.csv", ["earlier", "later"], [pair[:2] for pair in pairs[600:]])
    write("backlog.csv", ["text"], [(text,) for text, _ in tickets(1_000)])
    write("checked.csv", ["text", "team"], [*tickets(300)])
    teams = {
        "account": "Logging in, passwords and personal details",
        "billing": "Charges, invoices and refunds",
        "shipping": "Late, lost or damaged parcels",
    }
    write("teams.csv", ["label", "description"], [*teams.items()])
    write(
        "votes.csv", ["text", "ann", "bob", "llm"], [(text, *votes(team)) for text, team in clean]
    )
    triaged = [triaged_ticket() for _ in range(900)]
    write("triage.csv", ["text", "team", "issue", "priority"], [*triaged])


if __name__ == "__main__":
    main()
