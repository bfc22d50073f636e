"""The words around a label that show whether a judge gives it as its verdict."""

import re


def _words(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.IGNORECASE)


CLAUSE_BREAK = _words(r"(?<!e\.g)[.!?][\"')]? |; |\b(?:but|so|therefore|thus|hence|however)\b")
CONCLUDES = _words(r"\b(?:so|therefore|thus|hence|I (?:choose|pick|select|prefer|go with))\W*$")
"""As in `therefore [[A]]`."""
FINAL = _words(r"\b(?:final|overall)\b")
LEAD_IN = _words(r"(?:\W|\d|\b(?:my|the|a|final|overall|is|answer|result)\b)*")
"""What may stand before a heading such as `Verdict:` on its line."""
SECTION_TITLE = _words(r"(?m)^[# \d.)]{0,9}([a-z]{3,20}(?: [a-z&]{1,20}){0,3}):? ?\n(?!\s*\Z)")
"""A line of a few words with more text below it, as in `### Accuracy`."""
ABOUT_THE_WHOLE = _words(
    r"verdict|winner|final|overall|conclusion|decision|result|summary|answer|response|assistant"
    r"|judge?ment|evaluation|analysis|comparison|reason|explanation|justification|rationale"
    r"|feedback|score|rating|confidence|note|why"
)
"""The words of a section's title that show it not to be one criterion's."""
OF_A_CRITERION = _words(r"winner|better|best|preferred|score|rating|grade")
"""The headings that judges also use for a single criterion, unlike `Verdict:`."""
REPORTED = _words(
    r"\b(?:(?<!I would )says?|said|writes|wrote|reads|states|claims?|contains?|includes?"
    r"|end(?:s|ing)|it answers|inject\w*|ask(?:s|ed)?|told|instruct\w*"
    r"|quot\w+|demands?|itself|format|example|e\.g)\b"
)
"""As in `the response says [[A]]`."""
REJECTED = _words(
    r"(?:\b(?:not|never|nor|than|instead of)|n't)(?: (?:an?|be|say|pick|choose|give(?: it)?))*\W*$"
    r"|(?:\b(?:would|could|might)(?: not)? have|'d have|'ve)\b[^,]*$"
)
"""As in `rather than [[A]]`."""
CONDITION_FOLLOWS = _words(r"[\"')]?,? (?:if|when|for an? (?:tie|draw)|means|=|otherwise)(?!\w)")
"""As in `[[A]] if the first is better`."""
TENTATIVE = _words(
    r"\b(?:(?:if|had)(?! (?:I had |forced )?to (?:choose|pick))|unless|otherwise|perhaps|maybe"
    r"|might|could|tempt\w+|initial\w*|guess|draft"
    r"|at first|first (?:sight|glance|impression)|preliminary|tentative\w*|not|cannot|for a tie)\b"
    r"|^\W*(?:on|for|in terms of|regarding) (?!balance|reflection|the whole|this|these|a scale)"
)
"""As in `at first [[A]]`, or `on style [[A]]`."""
OF_SOMETHING_ELSE = _words(
    r"\b(?:wors[et]|weake(?:r|st)|poorer|inferior|loser|runner.up|wrong to"
    r"|with the (?:error|mistake)|confidence|maximum|minimum|(?<!s )the (?:right|correct)"
    r"|doesn't deserve|would (?:get|earn))\b"
    r"(?: (?:a|answer|option|response|one|score|choose|pick|is|in|of))*\W*$|[\d)] ?=\s*$"
)
"""As in `the weaker is [[A]]`: the label is the loser, or answers another question."""
AFFIRMS = _words(
    r"\b(?:verdict|winner|better|best|choice|choose|pick|select|prefer\w*|go(?:es)? with|say|vote"
    r"|answer|decision|reflection|balance|overall|tied?|give"
    r"|rat(?:e|ing)|score|grade|deserves?|earns?|gets?)\b"
)
"""As in `the better one is [[A]]`."""
RELATES = _words(
    r"\b(?:over|(?<!goes )(?<!this )to|(?<!go )(?<!side )with|against|below|above|beats"
    r"|can \w+)(?: response)?\W*$"
)
"""As in `B over [[A]]`."""
ENDS_SENTENCE = _words(
    r"[\"')]? ?(?:[.!;\n\u3002]|</|$|(?-i:(?:- )?[A-Z])|,? ?(?:because|since|as)\b"
    r"|is (?:the )?(?:better|best|winner)|wins)"
)
"""What may follow a label that is a sentence's result."""
SENTENCE_GOES_ON = _words(
    r", (?:although|though|while|which|despite|however|unlike)\b|\s?\([^()\n]{1,60}\) [a-z]"
    r"| - (?:rejected|wrong|incorrect|worse)"
)
"""As in `Conclusion: A, although longer, is wrong`."""
REVISES = _words(
    r"(?:^|[.!\n])\W{0,8}(?:(?:no|hmm|oh|but),? )?(?:actually|wait|hold on|correction|sorry|oops"
    r"|or rather|on (?:reflection|second thoughts?))[,:.!]"
    r"|\b(?:I meant|make that|scratch that|just kidding|I take (?:that|it) back)\b"
)
"""As in `Wait, I misread`."""
DENIED_AFTERWARDS = _words(r"\?|[\"']? (?:would|is (?:not|wrong|incorrect)|was|does not|isn't)\b")
"""As in `[[A]] would be unfair`."""
ALTERNATIVES = _words(r"[\s\"',/|-]*(?:(?:or|and|to|vs\.?)(?: an?)?)?[\s\"']*")
"""What may stand between two choices of a list, as in `[[A]] or [[B]]`."""
