"""Telugu: subject, object, verb. The verb's ending carries person, number, gender and negation.

In the romanisation "dh" is the dental sound and "d" the retroflex one, which is all that
separates "tinadhu" (she does not eat) from "tinadu" (he does not eat).
"""

from typing import NamedTuple

from translator.phrasebook.clauses import PLACES, ROLES, Clause
from translator.phrasebook.words import Word, inflect, phrase

# The columns of every table of forms. Respect is shown by the plural.
SPEAKER, WE, HE, SHE, PLURAL = range(5)
PERSONS = ["I", "we", "he", "she", "you/they"]


class Subject(NamedTuple):
    agreement: int
    plain: str
    dative: str


SUBJECTS = {
    "I": Subject(SPEAKER, "nenu|నేను|I", "naaku|నాకు|to-me"),
    "you": Subject(PLURAL, "meeru|మీరు|you", "meeku|మీకు|to-you"),
    "he": Subject(HE, "atanu|అతను|he", "ataniki|అతనికి|to-him"),
    "she": Subject(SHE, "aame|ఆమె|she", "aameku|ఆమెకు|to-her"),
    "we": Subject(WE, "memu|మేము|we", "maaku|మాకు|to-us"),
    "they": Subject(PLURAL, "vaallu|వాళ్ళు|they", "vaallaku|వాళ్ళకు|to-them"),
    # Family is "ours", not "mine".
    "my mother": Subject(SHE, "maa amma|మా అమ్మ|our mother", "maa ammaku|మా అమ్మకు|our to-mother"),
    "my father": Subject(
        PLURAL, "maa naanna|మా నాన్న|our father", "maa naannaku|మా నాన్నకు|our to-father"
    ),
    "my brother": Subject(
        HE,
        "maa tammudu|మా తమ్ముడు|our younger-brother",
        "maa tammudiki|మా తమ్ముడికి|our to-younger-brother",
    ),
    "my sister": Subject(
        SHE,
        "maa chelli|మా చెల్లి|our younger-sister",
        "maa chelliki|మా చెల్లికి|our to-younger-sister",
    ),
    "my friend": Subject(
        HE, "naa snehitudu|నా స్నేహితుడు|my friend", "naa snehitudiki|నా స్నేహితుడికి|my to-friend"
    ),
    "the children": Subject(PLURAL, "pillalu|పిల్లలు|children", "pillalaku|పిల్లలకు|to-children"),
}

WORDS = {
    "Chennai": "chennai|చెన్నై|Chennai",
    "Delhi": "delhi|ఢిల్లీ|Delhi",
    "Mumbai": "mumbai|ముంబై|Mumbai",
    "Hyderabad": "hyderabad|హైదరాబాదు|Hyderabad",
    "Pune": "pune|పుణె|Pune",
    "India": "india|ఇండియా|India",
    "here": "ikkada|ఇక్కడ|here",
    "there": "akkada|అక్కడ|there",
    "rice": "annam|అన్నం|rice",
    "bread": "rotte|రొట్టె|bread",
    "fish": "chepalu|చేపలు|fish",
    "an apple": "apple|ఆపిల్|apple",
    "a mango": "maamidipandu|మామిడిపండు|mango",
    "a banana": "aratipandu|అరటిపండు|banana",
    "water": "neellu|నీళ్ళు|water",
    "tea": "tea|టీ|tea",
    "coffee": "coffee|కాఫీ|coffee",
    "milk": "paalu|పాలు|milk",
    "juice": "juice|జ్యూస్|juice",
    "a book": "pustakam|పుస్తకం|book",
    "a letter": "uttaram|ఉత్తరం|letter",
    "a story": "katha|కథ|story",
    "a newspaper": "vaartaapatrika|వార్తాపత్రిక|newspaper",
    "a poem": "kavita|కవిత|poem",
    "Hindi": "hindi|హిందీ|Hindi",
    "Telugu": "telugu|తెలుగు|Telugu",
    "English": "english|ఇంగ్లీషు|English",
    "Tamil": "tamilam|తమిళం|Tamil",
    "happy": "santoshangaa|సంతోషంగా|happy",
    "sad": "vichaarangaa|విచారంగా|sad",
    "busy": "busygaa|బిజీగా|busy",
    "ready": "siddhangaa|సిద్ధంగా|ready",
    "every day": "rojoo|రోజూ|daily",
    "now": "ippudu|ఇప్పుడు|now",
    "yesterday": "ninna|నిన్న|yesterday",
    "tomorrow": "repu|రేపు|tomorrow",
    "where": "ekkada|ఎక్కడ|where",
    "what": "emi|ఏమి|what",
    "my": "naa|నా|my",
    "your": "mee|మీ|your",
    "his": "atani|అతని|his",
    "her": "aame|ఆమె|her",
    "our": "maa|మా|our",
    "their": "vaalla|వాళ్ళ|their",
    "good": "manchi|మంచి|good",
    "": "||",
}
DESTINATIONS = {
    "there": "akkadiki|అక్కడికి|to-there",
    "where": "ekkadiki|ఎక్కడికి|to-where",
    "home": "intiki|ఇంటికి|to-home",
    "school": "badiki|బడికి|to-school",
}

# "We are friends" has no verb: the noun itself agrees with the subject.
HUMAN = ["udini ుడిని", "ulam ులం", "udu ుడు", "uraalu ురాలు", "ulu ులు"]
NOUNS = {
    "friend": ("snehit స్నేహిత", HUMAN),
    "teacher": ("upaadhyaay ఉపాధ్యాయ", HUMAN),
    "student": ("vidhyaarth విద్యార్థ", ["ini ిని", "ulam ులం", "i ి", "ini ిని", "ulu ులు"]),
    "doctor": ("daaktar డాక్టర", ["uni ుని", "lam ్లం", "u ు", "u ు", "lu ్లు"]),
}
NOUN_GLOSSES = ["{}(I)", "{}s(we)", "{}", "{}(f)", "{}s"]


class Verb(NamedTuple):
    present_stem: str
    past_stem: str
    negative_stem: str
    she_did: str  # the one form that the stems do not predict
    past_gloss: str


VERBS = {
    "live": Verb(
        "nivasist నివసిస్త", "nivasinch నివసించ", "nivasinch నివసించ", "nivasinchindhi నివసించింది", "lived"
    ),
    "work": Verb("chest చేస్త", "ches చేశ", "chey చేయ", "chesindhi చేసింది", "did"),
    "go": Verb("velt వెళ్త", "vell వెళ్ళ", "vell వెళ్ళ", "vellindhi వెళ్ళింది", "went"),
    "eat": Verb("tint తింట", "tinn తిన్న", "tin తిన", "tinnadhi తిన్నది", "ate"),
    "drink": Verb("taagut తాగుత", "taag తాగ", "taag తాగ", "taagindhi తాగింది", "drank"),
    "read": Verb("chadhuvut చదువుత", "chadhiv చదివ", "chadhav చదవ", "chadhivindhi చదివింది", "read"),
    "speak": Verb(
        "maatlaadut మాట్లాడుత", "maatlaad మాట్లాడ", "maatlaad మాట్లాడ", "maatlaadindhi మాట్లాడింది", "spoke"
    ),
}
PERSONAL = ["aanu ాను", "aamu ాము", "aadu ాడు", "undhi ుంది", "aaru ారు"]
CONTINUOUS = ["unnaanu ున్నాను", "unnaamu ున్నాము", "unnaadu ున్నాడు", "ondhi ోంది", "unnaaru ున్నారు"]
NEGATIVE = ["anu ను", "amu ము", "adu డు", "adhu దు", "aru రు"]

BE = phrase(
    "unnaanu unnaamu unnaadu undhi unnaaru|ఉన్నాను ఉన్నాము ఉన్నాడు ఉంది ఉన్నారు"
    "|am are(we) is(he) is(she) are(you/they)"
)
BE_NOT = phrase(
    "lenu lemu ledu ledhu leru|లేను లేము లేడు లేదు లేరు"
    "|am-not are-not(we) is-not(he) is-not are-not(you/they)"
)
IN, TO, NOT = phrase("lo ki kaadhu|లో కి కాదు|in to not")
WORK, LIKING = phrase("pani ishtam|పని ఇష్టం|work liking")

# Words of their own in the romanised text, but joined to the word before in Telugu script.
SUFFIXES = {IN.roman, TO.roman}


def render(clause: Clause) -> list[Word]:
    subject = SUBJECTS[clause.subject]
    who = phrase(subject.dative if clause.verb == "like" else subject.plain)
    if clause.complement in ROLES:
        words = who + _role(clause, subject.agreement)
    else:
        when = phrase(WORDS[clause.time])
        words = who + when + _complement(clause) + _verb(clause, subject.agreement)
    return [*words[:-1], _asking(words[-1])] if clause.mood == "question" else words


def _asking(word: Word) -> Word:
    """A yes-or-no question ends in "aa", which takes the place of a final vowel."""
    if word.roman.endswith("m"):
        return Word(word.roman + "aa", word.native[:-1] + "మా", word.gloss + "?")
    return Word(word.roman[:-1] + "aa", word.native[:-1] + "ా", word.gloss + "?")


def _role(clause: Clause, agreement: int) -> list[Word]:
    stem, endings = NOUNS[clause.complement]
    if agreement == PLURAL and not clause.plural:  # one person, spoken of with respect
        agreement = PLURAL if endings is HUMAN and clause.subject == "you" else HE
    if agreement == SHE and endings[SHE] == endings[HE]:
        agreement = HE
    noun = inflect(stem, endings[agreement], NOUN_GLOSSES[agreement].format(clause.complement))
    before = phrase(WORDS[clause.owner]) + phrase(WORDS["good" if clause.good else ""])
    return [*before, noun, *([NOT] if clause.mood == "negative" else [])]


def _complement(clause: Clause) -> list[Word]:
    if clause.verb == "go" and clause.complement in DESTINATIONS:
        return phrase(DESTINATIONS[clause.complement])
    words = phrase(WORDS[clause.complement])
    if clause.complement in PLACES and clause.verb != "like":
        words.append(TO if clause.verb == "go" else IN)
    return [*words, WORK] if clause.verb == "work" else words


def _verb(clause: Clause, agreement: int) -> list[Word]:
    negative = clause.mood == "negative"
    if clause.verb == "like":
        return [LIKING, BE_NOT[SHE]] if negative else [LIKING]
    if clause.verb == "be":
        return [(BE_NOT if negative else BE)[agreement]]
    verb, meaning = VERBS[clause.verb], "do" if clause.verb == "work" else clause.verb
    person = f"({PERSONS[agreement]})"
    match clause.tense, negative:
        case "continuous", False:
            gloss = f"{meaning}-ing{person}"
            return [inflect(verb.present_stem, CONTINUOUS[agreement], gloss)]
        case "continuous", True:
            return [inflect(verb.negative_stem, "adam డం", f"{meaning}-ing"), BE_NOT[SHE]]
        case "past", False if agreement == SHE:
            roman, native = verb.she_did.split()
            return [Word(roman, native, verb.past_gloss + person)]
        case "past", False:
            return [inflect(verb.past_stem, PERSONAL[agreement], verb.past_gloss + person)]
        case "past", True:
            return [inflect(verb.negative_stem, "aledhu లేదు", f"did-not-{meaning}")]
        case _, True:  # one form serves for habits and for the future
            return [inflect(verb.negative_stem, NEGATIVE[agreement], f"not-{meaning}{person}")]
        case _:
            return [inflect(verb.present_stem, PERSONAL[agreement], meaning + person)]
