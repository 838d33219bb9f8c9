"""Turns gh-aw's schedules in words, such as `weekly on monday around 9am`, into cron lines."""

import re

_DAYS = ("sunday", "monday", "tuesday", "wednesday", "thursday", "friday", "saturday")
_FIRST_WORDS = ("hourly", "daily", "weekly", "bi-weekly", "tri-weekly", "monthly", "every")
_PHRASE = re.compile(
    r"(?:(?P<period>hourly|daily|weekly)|every (?P<count>[0-9]{1,2}) ?(?P<unit>m|h)[a-z]*)"
    rf"(?: on (?P<day>{'|'.join(_DAYS)}))?"
    r"(?: (?:around|at|between) (?P<hour>[0-9]{1,2})(?::(?P<minute>[0-9]{2}))? ?(?P<half>am|pm)?"
    r"(?: and [0-9:]{1,5} ?(?:am|pm)?)?)?"
    r"(?P<weekdays> on weekdays)?"
)


def is_phrase(text: str) -> bool:
    return text.lower().partition(" ")[0] in _FIRST_WORDS


def cron_for(phrase: str) -> str | None:
    """Returns None for what a cron line cannot say. A window of time becomes its start."""
    phrase = " ".join(phrase.lower().split())
    phrase = phrase.replace("midnight", "0:00").replace("noon", "12:00")
    is_in_months = re.search(r"[0-9] ?mo", phrase)  # The pattern would read these as minutes.
    if is_in_months or not (found := _PHRASE.fullmatch(phrase)):
        return None
    if phrase == found["period"]:
        return phrase
    return f"{_minute_and_hour(found)} * * {_weekday(found)}"


def _weekday(found: re.Match[str]) -> str:
    if found["day"]:
        return str(_DAYS.index(found["day"]))
    if found["period"] == "weekly":
        return "H"
    return "1-5" if found["weekdays"] else "*"


def _minute_and_hour(found: re.Match[str]) -> str:
    if found["unit"]:
        return f"*/{found['count']} *" if found["unit"] == "m" else f"H */{found['count']}"
    if found["period"] == "hourly":
        return "H *"
    if found["hour"] is None:
        return "H H"
    hour = int(found["hour"])
    if found["half"]:
        hour = hour % 12 + 12 * (found["half"] == "pm")
    return f"{int(found['minute'] or 0)} {hour}"
