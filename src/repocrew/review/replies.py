"""Reads a reply to a finding: does it dispute the finding, concede it, or ask something?

These are rules for English, not a model's judgement, so a "thanks" costs nothing and no text in
the thread can inject instructions. In doubt they find no dispute: a false one would teach the
reviewer to overlook a real bug, while a missed one still works with a 👎 or a mention.
"""

import re
from dataclasses import dataclass

from repocrew.text.incoming import visible_prose
from repocrew.text.layout import layout_of, mask, runs
from repocrew.text.prose import prose_lines

MAX_CHARACTERS = 4_000


def _any_of(*phrases: str) -> re.Pattern[str]:
    return re.compile(rf"(?<!\w)(?:{'|'.join(phrases)})(?!\w)")


_NOT = r"(?:not|isn'?t|aren'?t|wasn'?t|no)"
_DO_NOT = r"(?:do not|don'?t|never|stop|no need to|shouldn'?t|should not)"
_INTENDED = r"(?:intentional(?:ly)?|intended|deliberate(?:ly)?|on purpose|by design)"

_CLAUSE_START = r"(?:^|[\n,.;:!—(] ?| - )"
_CHANGED = (
    r"(?:fixed|done|addressed|resolved|corrected|updated|added|removed|deleted|dropped|changed"
    r"|renamed|replaced|moved|reverted|switched|applied|pushed)"
)

# These reject a finding even after a "thanks" or a "done".
_REJECTS = _any_of(
    rf"(?<!as ){_INTENDED}",
    r"false (?:positive|alarm)|hallucinat\w+|nonsense|irrelevant|unwanted|disagree|wontfix|👎|:-1:",
    rf"{_NOT} (?:an? |really an? |actually an? )?(?:real )?(?:bug|issue|problem|concern|defect)",
    rf"{_NOT} (?:true|relevant|applicable|useful|helpful|wanted|the case)",
    r"(?:won'?t|will not|not going to) (?:fix|change)|(?:does not|doesn'?t) (?:apply|matter)",
    rf"{_DO_NOT} (?:\w+ )?(?:flag|report|comment|suggest|mention|rais|warn|point|nag|complain)\w*",
    r"(?:we|i) (?:do not|don'?t) (?:care|want|mind|agree)",
    r"(?:you(?:'re| are)|(?:finding|comment|suggestion) is) (?:\w+ )?(?:wrong|mistaken|incorrect)",
)
# These reject it unless the reply also accepts it, as in "That is wrong indeed, fixed".
_OBJECTS = _any_of(
    r"^(?:no|nope|nah)(?=\s*(?:[,.!:;—-]|$))",
    r"wrong|incorrect|invalid|mistaken|noise|noisy|bogus|nitpick\w*|unnecessary|overkill",
    r"impossible|unreachable|harmless|guaranteed|out of scope|misread|misunderst\w+",
    rf"{_NOT} (?:quite )?(?:right|correct|accurate|valid|needed|necessary|required|possible|worth)",
    r"(?:is|are|it's|that's|its|thats) (?:\w+ )?(?:fine|expected|safe|correct as)",
    r"(?:can'?t|cannot|can never|never|won'?t) (?:be|happens?|occurs?)|(?:is|are) never",
    r"already (?:\w+ )?(?:check|validat|handl|guard|escap|saniti[sz]|cover|hold|ensur)\w*",
    r"no need|(?:do not|don'?t) (?:need|think (?:so|this|that))|ignore (?:this|that|it|these)",
    r"we (?:always|never|prefer|allow|do not|don'?t)|our (?:convention|style|policy)",
    r"(?:leave|keep)(?:ing)? (?:it|this) as|as intended",
)
_CONCEDES = _any_of(
    r"(?:you(?:'re| are| were)|that's|that is) (?:right|correct)(?! as)",
    r"(?:good|nice|great) (?:catch|point|find|spot)|my (?:bad|mistake)|agreed",
    r"i (?:was wrong|misread|misunderstood)|(?:thanks|thank you) for (?:catch|spott|find)ing",
    rf"{_NOT} {_INTENDED}",
)
# "Updated the check" reports a change, but "the value is updated there" describes the code.
_ACCEPTS = re.compile(
    rf"{_CLAUSE_START}(?:(?:i|we)(?:'ve| have)? )?(?:all |just |now )?{_CHANGED}\b"
    rf"|\b(?:and|so) (?:(?:i|we)(?:'ve| have)?|ha(?:s|ve) been) (?:just |now )?{_CHANGED}\b"
    r"|\b(?:(?:this|that|it)(?:'s| is| was)|been|be|now) (?:fixed|addressed|corrected)\b"
    r"|\bnow resolved\b|\b(?:fixed|addressed|corrected|resolved) now\b"
    rf"|{_CLAUSE_START}(?:on it|oops|whoops|ouch)\b|\bindeed\b"
    r"|^(?:yes|yep|yeah|true|right)[,.!](?!.*\b(?:fine|expected|safe|intended)\b)"
    r"|(?:\bwill|'ll|\blet me) (?:fix|do|change|update|address|push|remove|add)\b"
)
_THANKS = _any_of(r"thanks|thank you|thx")
# These sound like objections, but are only polite or describe the code after a fix.
_FALSE_OBJECTIONS = _any_of(
    r"^no (?:problem|worries)|(?<=, )no (?:problem|worries)(?=\W*$)",
    r"(?:fine|safe|as intended|happen|issue|problem) (?:now|any ?more)",
)
_CONTRAST = _any_of(r"but|however")
_ASKS = _any_of(
    r"^(?:why|how (?:do|does|can|could|would|should|is|so|come)|what (?:do|does|would|should|is))",
    r"^(?:can|could|would) you",
    r"(?:^|please )(?:explain|elaborate|clarify)|(?:do not|don'?t) (?:understand|follow|see)",
)
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|(?<=[\N{FULLWIDTH QUESTION MARK}。])")
_QUESTION_MARKS = ("?", "\N{FULLWIDTH QUESTION MARK}", "\N{ARABIC QUESTION MARK}")


@dataclass(frozen=True)
class ReplyMeaning:
    disputes: bool
    # It admits that the finding is right, which takes back an earlier dispute.
    concedes: bool
    asks: bool


def meaning_of(body: str) -> ReplyMeaning:
    """Quotes, code and links do not count."""
    prose = "\n".join(prose_lines(body[:MAX_CHARACTERS]))
    lines = prose.lower().replace("\N{RIGHT SINGLE QUOTATION MARK}", "'").splitlines()
    sentences = [each.strip(" *_") for line in lines for each in _SENTENCE_END.split(line)]
    # "Is this intentional?" disputes nothing.
    statements = [each for each in sentences if not _is_question(each)]
    said = _FALSE_OBJECTIONS.sub("", "\n".join(statements))
    disputes = _disputes(said)
    return ReplyMeaning(
        disputes=disputes,
        concedes=not disputes and bool(_CONCEDES.search(said)),
        asks=len(statements) < len(sentences) or any(map(_ASKS.search, statements)),
    )


def own_words(body: str) -> str:
    """The reply on one line, without quotes and code blocks, which may hold others' text."""
    text = body[:MAX_CHARACTERS]
    layout = layout_of(text)
    quoted = mask(len(text), [*layout.quotes, *layout.code_blocks, *layout.unread])
    kept = "".join(part for part, is_quoted in runs(text, quoted) if not is_quoted)
    return " ".join(visible_prose(kept).split())


def _is_question(sentence: str) -> bool:
    return sentence.rstrip("!)\"'").endswith(_QUESTION_MARKS)


def _disputes(said: str) -> bool:
    if _REJECTS.search(_CONCEDES.sub("", said)):
        return True
    # In "Good point, but it cannot happen", only what follows the "but" is the verdict.
    verdict = _CONTRAST.split(said)[-1].strip(" ,")
    if _CONCEDES.search(verdict) or _ACCEPTS.search(verdict):
        return False
    return bool(_OBJECTS.search(verdict) or (_OBJECTS.search(said) and not _is_friendly(said)))


def _is_friendly(said: str) -> bool:
    return any(pattern.search(said) for pattern in (_CONCEDES, _ACCEPTS, _THANKS))
