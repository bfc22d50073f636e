"""The ways in which judges write a verdict or a score, as regular expressions.

Every repetition in them is bounded, so that a search takes linear time.
"""

import re
import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, Generic, TypeVar

from voirdire.judging.reply_json import as_text, verdict_fields
from voirdire.tables.schema import Winner

Value = TypeVar("Value", Winner, float)

DECORATION = " \t\r\n.!:#>-*_`'\"()[]{}\u2018\u2019\u201c\u201d\u2581\u0120\u3002"

_INVISIBLE = re.compile("[\u00ad\u200b-\u200f\u2060\ufeff]")
_MARKUP = re.compile(r"[*`$\\]|_(?<![^\W_]_)|_(?![^\W_])")
_GAP = r"[ \t]{0,4}"
# A label must end its statement: neither "Verdict: A good answer" nor "Winner: A or B" is one.
_ENDS = (
    rf"(?={_GAP}(?:[.!;\u3002](?!\d)|[]}})]|\r?$|(?<= )[-\u2013\u2014(] ?[^\W\d]{{2}}|is better"
    r"|wins|because|since|overall|as (?:the (?:better|best|preferred|winner)|both|the two|they)"
    r"|,(?!\d| {0,4}(?:[^\s\"]{1,9}(?:,| or)|(?:or|and|if|unless|but)\b))))"
)
_NOUN = r"(?:assistant|response|answer|output|model|option|candidate|solution)"
_VERDICT_HEADING = (
    r"(?:verdict|winner|judge?ment|decision|choice|preference|conclusion|(?:final|my) answer"
    rf"|(?:better|best|preferred|winning|chosen)(?:[ _](?:{_NOUN}|one))?)"
)
_SCORE_HEADING = (
    "(?:score|rating|grade|verdict|puntuación|puntaje|calificación|pontuação|nota|punteggio"
    "|voto|bewertung|punktzahl|cijfer|betyg|ocena|puan|skor|điểm|оценка|балл|оцінка"
    "|评分|分数|得分|評分|スコア|点数|評価|점수|평점)"
)
_BEFORE_NUMBER = DECORATION.replace("-", "").replace(".", "")
_SCALE_BEFORE = re.compile(
    r"\bscale (?:of|from) \d{1,4} ?(?:to|-) ?(\d{1,4})\b[^.\n]*$", re.IGNORECASE
)
_SCALE_AFTER = re.compile(r" ?\((?:out of|/) ?(\d{1,4})\)")
_SCALE_FIELD = re.compile(r"max(?:imum)?(?: (?:score|rating|points))?|out of|scale max")
_SENTENCE_CHARS = 80


def plain(text: str) -> str:
    """Return the text without Markdown emphasis, invisible characters and full-width forms."""
    if not text.isascii():
        text = _INVISIBLE.sub("", unicodedata.normalize("NFKC", text))
    return _MARKUP.sub("", text)


class ReplyPatterns(ABC, Generic[Value]):
    """The patterns for one kind of answer. Each captures the answer in the group `label`."""

    def __init__(self, heading: str, label: str, phrases: Sequence[str], alone: str) -> None:
        self._json_key = re.compile(rf"(?:my )?(?:{heading}|answer|result|pick|label|selected)")
        """Matches the name of a JSON field that holds the answer."""
        self.heading = re.compile(rf"\b{heading}\b", re.IGNORECASE)
        self.markers = [
            re.compile(pattern, re.IGNORECASE | re.MULTILINE)
            for pattern in (
                rf"\[\[{_GAP}{label}{_GAP}\]\]",
                rf"\[RESULT\]:?\s{{0,4}}{label}{_ENDS}",
                rf"(?:boxed\{{(?:text\{{)?|<(?:{heading}|answer|result)>\s{{0,4}}){label}"
                r"\s{0,4}(?:\}{1,2}|</\w{1,20}>|<)",
                rf"(?<![a-z]){heading}[\"']?{_GAP}(?:[:=]| is:?| of|\n)\s{{0,8}}(?:an? (?=tie|\d))?"
                rf"\[?{label}{_ENDS}",
                *phrases,
            )
        ]
        """Each matches an explicit statement of the answer, anywhere in a text."""
        self._alone = re.compile(alone, re.IGNORECASE)

    @abstractmethod
    def value(self, match: re.Match[str]) -> Value | None:
        """Return the answer that a match states, or None if it is not one that was asked for."""

    def in_json(self, value: dict[str, Any]) -> list[str]:
        """Return the text of each field of a JSON object that states the answer."""
        return list(map(as_text, verdict_fields(value, self._json_key)))

    def in_prose(self, text: str) -> list[Value | None]:
        """Return the answers that plain sentences give. They can only cast doubt on a marker."""
        return []

    def alone(self, line: str) -> Value | None:
        """Return the answer of a line that says nothing else."""
        match = self._alone.fullmatch(line.strip(DECORATION))
        return self.value(match) if match else None


class VerdictPatterns(ReplyPatterns[Winner]):
    def __init__(self, spellings: Mapping[str, Winner]) -> None:
        sides = {name: winner for name, winner in spellings.items() if winner != "tie"}
        words: dict[str, Winner] = {"tie": "tie", "draw": "tie"}
        for one, other in ((a, b) for a in sides for b in sides if sides[a] != sides[b]):
            for form in (f"{one}>{other}", f"{one}>>{other}", f"{other}<{one}", f"{other}<<{one}"):
                words[form] = sides[one]
            words[f"{one}={other}"] = "tie"
        words |= {plain(name): winner for name, winner in spellings.items()}
        word = "|".join(map(re.escape, sorted(words, key=len, reverse=True)))
        words = {name.replace(" ", ""): winner for name, winner in words.items()}
        # The exact spelling is tried first, since AlpacaEval's labels are m and M.
        self._words = {name.lower(): winner for name, winner in words.items()} | words

        # MT-Bench's prompts ask for [[C]] for a tie. Any other C may be the answer to a quiz.
        bracketed_tie = [r"\[\[(?P<label>C)\]\]"] * (sides.keys() == {"A", "B"})
        self._words.setdefault("c", "tie")
        side = "|".join(map(re.escape, sides))
        comparison = rf"(?:{side}) ?(?:>>?|<<?|=) ?(?:{side})"
        label = rf"[\"']?(?:{_NOUN}[ _]?)?[(\"']?(?P<label>{comparison}|{word})[)\"']?"
        phrases = (
            *bracketed_tie,
            rf"\[(?<!\[\[)(?P<label>{comparison})\]",
            rf"\bI (?:would |will )?(?:choose|pick|select|prefer|recommend|rate) {label}"
            rf"(?:s (?:answer|response))?{_ENDS}",
        )
        alone = (
            rf"(?:(?:answer|output|result): ?|it(?:'s| is) a )?[\[(\"']?{label}"
            r"(?: is (?:the )?(?:better|best|winner)(?: response| answer)?| wins)?"
        )
        super().__init__(_VERDICT_HEADING, label, phrases, alone)
        self._in_prose = re.compile(
            rf"(?<!\w){label} (?:is (?:\w{{1,12}}ly )?(?:the )?(?:better|best|winner)|wins)"
            rf"(?: {_NOUN}| one)?(?: overall)?(?:[.!]|$)",
            re.IGNORECASE | re.MULTILINE,
        )

    def in_prose(self, text: str) -> list[Winner | None]:
        return list(map(self.value, self._in_prose.finditer(text)))

    def value(self, match: re.Match[str]) -> Winner | None:
        label = match["label"].replace(" ", "")
        return self._words.get(label) or self._words.get(label.lower())


class ScorePatterns(ReplyPatterns[float]):
    def __init__(self, low: float, high: float) -> None:
        self._low, self._high = low, high
        number = r"(?P<label>-?\d{1,4}(?:\.\d{1,3})?)"
        out_of = r" ?(?:/|out of) ?(?P<top>\d{1,4})"
        label = rf"[\"']?{number}(?:{out_of})?[\"']?"
        phrases = (
            rf"\[\[{number}\]\]{out_of}",
            r"\bI(?:'d|'ll| would| will)? (?:give|rate|score|award|assign) "
            rf"(?:(?:it|this|that|the|{_NOUN}) ){{0,2}}(?:as )?(?:an? )?{label}{_ENDS}",
            rf"(?:(?<=: )|(?<=\ba )|(?<=\ban )){number}{out_of}{_ENDS}",
        )
        super().__init__(_SCORE_HEADING, label, phrases, label)

    def value(self, match: re.Match[str]) -> float | None:
        before = match.string[max(0, match.start() - _SENTENCE_CHARS) : match.start()]
        after = match.string[match.end() : match.end() + _SENTENCE_CHARS]
        named = _SCALE_BEFORE.search(before) or _SCALE_AFTER.match(after)
        score, top = (
            float(match["label"]),
            float(match["top"] or (named[1] if named else self._high)),
        )
        return score if self._low <= score <= self._high and top == self._high else None

    def in_json(self, value: dict[str, Any]) -> list[str]:
        # An object that names another scale does not answer the question that was asked.
        tops = set(map(as_text, verdict_fields(value, _SCALE_FIELD)))
        return super().in_json(value) if tops <= {as_text(self._high)} else []

    def alone(self, line: str) -> float | None:
        # A minus sign and a decimal point are not decoration here.
        match = self._alone.fullmatch(line.lstrip(_BEFORE_NUMBER).rstrip(DECORATION))
        return self.value(match) if match else None
