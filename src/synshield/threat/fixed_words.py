"""English words that carry facts or grammar, and so have no synonym to speak of."""

from collections.abc import Sequence

from synshield.errors import UserError
from synshield.files import digest
from synshield.threat.filters import CandidateFilter

KINDS = {
    "negations": """
        no not never none nor neither nothing nobody nowhere cannot without nope nah non nil
        hardly barely scarcely rarely seldom dont doesnt didnt isnt wasnt cant wont
    """,
    "numbers": """
        zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen
        fifteen sixteen seventeen eighteen nineteen twenty thirty forty fifty sixty seventy eighty
        ninety hundred thousand million billion trillion dozen first second third fourth fifth
        sixth seventh eighth ninth tenth eleventh twelfth thirteenth fourteenth fifteenth sixteenth
        seventeenth eighteenth nineteenth twentieth thirtieth fortieth fiftieth hundredth half
        halves quarter quarterly once twice thrice single double triple couple percent percentage
        twenties thirties forties fifties sixties seventies eighties nineties
    """,
    "units": """
        dollar cent euro pound penny yen yuan buck inch inches foot feet yard mile meter metre
        kilometer kilometre gram kilogram kilo ounce ton tonne liter litre gallon barrel acre
    """,
    "dates": """
        monday tuesday wednesday thursday friday saturday sunday january february march april may
        june july august september october november december today tonight tomorrow yesterday
        morning noon afternoon evening night midnight minute hour day week weekend fortnight month
        year decade century centuries hourly daily weekly monthly spring summer autumn winter ago
    """,
    "hedges": """
        allege alleged alleging allegedly apparently arguably maybe ostensibly perhaps possibly
        presumably probably likely probable purportedly reportedly seemingly supposedly
    """,
    "gendered": """
        actress actresses businesswoman chairwoman spokeswoman congresswoman heroine hostess
        waitress princess empress goddess queen sister brother daughter son aunt uncle niece nephew
    """,
    "function_words": """
        i me my mine myself you your yourself he him his himself she her herself it its itself we
        us our ourselves they them their themselves who whom whose what which when where why how
        this that these those there here the a an all any both each either every few less least
        many more most much other another own same several some such anybody anyone anything
        everybody everyone everything somebody someone something
        am is are was were be been being have has had having do does did done doing can could
        might must shall should will would ought
        and or but if so as than then because since unless until till while whether yet too
        about above across after against along among around at away back before behind below beside
        between beyond by down during for from in inside into like near next of off on onto out
        outside over past per through to under up upon via with within yes
        meanwhile still just now
    """,
}


class FixedWords(CandidateFilter):
    """Neither removes nor brings in a word of these kinds. None takes every kind."""

    def __init__(self, kinds: Sequence[str] | None = None) -> None:
        kinds = list(KINDS) if kinds is None else kinds
        if not isinstance(kinds, Sequence) or not all(str(kind) in KINDS for kind in kinds):
            raise UserError(
                f"kinds={kinds} in threat.filters must be a list drawn from {', '.join(KINDS)}."
            )
        self.kinds = sorted(set(kinds))
        listed = {word for kind in kinds for word in KINDS[kind].split()}
        self.words = frozenset(listed | {f"{word}s" for word in listed if len(word) > 2})
        self._words_digest = digest(sorted(self.words))

    def keeps_pair(self, word: str, candidate: str) -> bool:
        return not (self._holds(word) or self._holds(candidate))

    def settings(self) -> dict[str, object]:
        return {"kinds": self.kinds, "words": self._words_digest}

    def _holds(self, word: str) -> bool:
        return (
            word in self.words
            or ("negations" in self.kinds and word.endswith("n't"))
            or ("numbers" in self.kinds and any(map(str.isnumeric, word)))
        )
