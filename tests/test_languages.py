"""Which encoders a search tries for the language of its texts."""

import random
import subprocess
import sys

import pytest

from textsweep.sweeps.search.candidates import Encoder
from textsweep.sweeps.search.languages import suitable

ENCODERS = [Encoder("english"), Encoder("multilingual", multilingual=True)]
ENGLISH_ONLY = ["english"]
ENGLISH_FIRST = ["english", "multilingual (unlikely)"]
MULTILINGUAL_FIRST = ["multilingual", "english (unlikely)"]

ENGLISH = [
    "The parcel came late and the box was torn.",
    "How do I change my password?",
    "This is the quietest hotel that we have stayed in.",
    "The battery is empty after two hours.",
]
# Each contains "is" or "of", which are also English words.
DUTCH = [
    "De levering is te laat en de doos was kapot. Ik wil mijn geld terug of een nieuw exemplaar.",
    "Het is een prima hotel. Of het ontbijt goed is, weet ik niet, want we vertrokken vroeg.",
    "De accu is na twee uur al leeg. Dat is veel te snel voor zo'n dure telefoon.",
]
OTHER_LANGUAGES = {
    "Dutch": DUTCH,
    "Afrikaans": ["Waar is my pakkie?", "Die aflewering is laat en die boks is stukkend."],
    "German": ["Meine Karte ist gesperrt.", "Der Akku ist nach zwei Stunden leer."],
    "French": ["Je veux changer mon mot de passe.", "Le film est beaucoup trop long."],
    "Swedish": ["Var är mitt paket?", "Leveransen var sen och kartongen var trasig."],
}


def encoders_for(texts):
    return [
        f"{encoder.name} (unlikely)" if encoder.is_unlikely else encoder.name
        for encoder in suitable(ENCODERS, texts)
    ]


def numbered(texts, count):
    return [f"{texts[number % len(texts)]} {number}" for number in range(count)]


@pytest.mark.parametrize("language", OTHER_LANGUAGES)
def test_other_languages_get_the_multilingual_encoder_alone(language):
    assert encoders_for(OTHER_LANGUAGES[language]) == ["multilingual"]


def test_short_english_texts_are_english_as_a_set():
    texts = [
        "card not working",
        "Where is my refund?",
        "Late Goal Sends United Through",
        "STORM CLOSES SCHOOLS ACROSS THE NORTH",
        "Talks Resume After Weekend Break",
        "so tired of waiting lol #monday",
        "Milan 2, Porto 1",
        "ok",
    ]
    assert encoders_for(texts) == ENGLISH_ONLY


@pytest.mark.parametrize(
    ("dutch_percent", "expected"),
    [(2, ENGLISH_ONLY), (15, ENGLISH_FIRST), (50, ENGLISH_FIRST), (85, MULTILINGUAL_FIRST)],
)
def test_a_mixed_set_is_judged_by_its_shares(dutch_percent, expected):
    texts = numbered(ENGLISH, 100 - dutch_percent) + numbered(DUTCH, dutch_percent)
    assert encoders_for(texts) == expected


def test_row_order_does_not_matter_in_a_set_larger_than_the_sample():
    texts = numbered(ENGLISH, 2_400) + numbered(DUTCH, 600)
    for ordered in (texts, texts[::-1], random.Random(0).sample(texts, len(texts))):
        assert encoders_for(ordered) == ENGLISH_FIRST


@pytest.mark.parametrize("texts", [[], ["", " "], ["12345", "???", "\ud83d"]])
def test_no_encoder_is_left_out_if_no_language_is_recognised(texts):
    assert encoders_for(texts) == MULTILINGUAL_FIRST


def test_importing_the_search_does_not_import_the_identifier():
    code = "import sys, textsweep.sweeps.search.space; sys.exit('py3langid' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
