"""Puts the names of months, weekdays and quarters in calendar order."""

import re
from collections.abc import Sequence

# In English, German, French, Spanish, Portuguese, Italian and Dutch.
_CALENDARS = [
    names.split()
    for names in (
        "january february march april may june july august september october november december",
        "monday tuesday wednesday thursday friday saturday sunday",
        "januar februar märz april mai juni juli august september oktober november dezember",
        "montag dienstag mittwoch donnerstag freitag samstag sonntag",
        "janvier février mars avril mai juin juillet août septembre octobre novembre décembre",
        "lundi mardi mercredi jeudi vendredi samedi dimanche",
        "enero febrero marzo abril mayo junio julio agosto septiembre octubre noviembre diciembre",
        "lunes martes miércoles jueves viernes sábado domingo",
        "janeiro fevereiro março abril maio junho julho agosto setembro outubro novembro dezembro",
        "segunda-feira terça-feira quarta-feira quinta-feira sexta-feira sábado domingo",
        "gennaio febbraio marzo aprile maggio giugno luglio agosto settembre ottobre novembre "
        "dicembre",
        "lunedì martedì mercoledì giovedì venerdì sabato domenica",
        "januari februari maart april mei juni juli augustus september oktober november december",
        "maandag dinsdag woensdag donderdag vrijdag zaterdag zondag",
        "q1 q2 q3 q4",
    )
]
_NAME = r"(?P<name>q[1-4]|[^\W\d_]{2,}(?:-feira)?)"
_YEAR = r"(?P<year>\d{4}|\d\d)"
_FORMS = [
    re.compile(rf"{_NAME}\.?(?:[\W_]*(?:de )?{_YEAR})?"),
    re.compile(rf"{_YEAR}[\W_]*{_NAME}\.?"),
]


def calendar_positions(names: Sequence[str]) -> list[tuple[int, int]]:
    """Return the year and position of names such as `Mon`, `March`, `Jan-24` and `Q1 2024`.

    The year is 0 where a name has none. The list is empty unless all the names are of one kind
    and one language.
    """
    matches = []
    for name in names:
        match = next(filter(None, (form.fullmatch(name.casefold()) for form in _FORMS)), None)
        if match is None:
            return []
        matches.append(match)
    years = [int(match["year"] or 0) for match in matches]
    for calendar in _CALENDARS:
        positions = [_position(match["name"], calendar) for match in matches]
        if -1 not in positions:
            return list(zip(years, positions, strict=True))
    return []


def _position(abbreviation: str, calendar: Sequence[str]) -> int:
    """Return the position of the one name that starts with the abbreviation, or else -1."""
    matches = [index for index, name in enumerate(calendar) if name.startswith(abbreviation)]
    return matches[0] if len(matches) == 1 else -1
