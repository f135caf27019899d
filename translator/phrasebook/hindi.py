"""Hindi: subject, object, verb. The verb agrees in person, number and gender.

In the past tense of a verb that takes an object, the subject is marked with "ne", and the verb
agrees with the object instead.
"""

from typing import NamedTuple

from translator.phrasebook.clauses import PLACES, ROLES, Clause
from translator.phrasebook.words import Word, inflect, phrase

# The columns of every table of forms. Respect is shown by the plural.
MASCULINE, FEMININE, PLURAL, FEMININE_PLURAL = range(4)


class Subject(NamedTuple):
    agreement: int
    plain: str
    with_ne: str = ""
    with_ko: str = ""


def _person(agreement: int, plain: str, oblique: str = "") -> Subject:
    """A noun takes "ne" and "ko" as separate words, after its oblique form if it has one."""
    before = (oblique or plain).split("|")
    marked = [
        "|".join(f"{a} {b}" for a, b in zip(before, marker, strict=True))
        for marker in [("ne", "ने", "(doer)"), ("ko", "को", "to")]
    ]
    return Subject(agreement, plain, *marked)


SUBJECTS = {
    "I": Subject(MASCULINE, "main|मैं|I", "maine|मैंने|I(doer)", "mujhe|मुझे|to-me"),
    "you": Subject(PLURAL, "aap|आप|you", "aapne|आपने|you(doer)", "aapko|आपको|to-you"),
    "he": Subject(MASCULINE, "vah|वह|he", "usne|उसने|he(doer)", "use|उसे|to-him"),
    "she": Subject(FEMININE, "vah|वह|she", "usne|उसने|she(doer)", "use|उसे|to-her"),
    "we": Subject(PLURAL, "hum|हम|we", "humne|हमने|we(doer)", "hamein|हमें|to-us"),
    "they": Subject(PLURAL, "ve|वे|they", "unhone|उन्होंने|they(doer)", "unhein|उन्हें|to-them"),
    "my mother": _person(FEMININE_PLURAL, "meri maa|मेरी माँ|my mother"),
    "my father": _person(PLURAL, "mere pitaji|मेरे पिताजी|my father"),
    "my brother": _person(MASCULINE, "mera bhai|मेरा भाई|my brother", "mere bhai|मेरे भाई|my brother"),
    "my sister": _person(FEMININE, "meri bahan|मेरी बहन|my sister"),
    "my friend": _person(MASCULINE, "mera dost|मेरा दोस्त|my friend", "mere dost|मेरे दोस्त|my friend"),
    "the children": _person(PLURAL, "bachche|बच्चे|children", "bachchon|बच्चों|children"),
}

WORDS = {
    "Chennai": "chennai|चेन्नई|Chennai",
    "Delhi": "dilli|दिल्ली|Delhi",
    "Mumbai": "mumbai|मुंबई|Mumbai",
    "Hyderabad": "hyderabad|हैदराबाद|Hyderabad",
    "Pune": "pune|पुणे|Pune",
    "India": "bharat|भारत|India",
    "here": "yahan|यहाँ|here",
    "there": "vahan|वहाँ|there",
    "home": "ghar|घर|home",
    "school": "school|स्कूल|school",
    "rice": "chawal|चावल|rice",
    "bread": "roti|रोटी|bread",
    "fish": "machhli|मछली|fish",
    "an apple": "seb|सेब|apple",
    "a mango": "aam|आम|mango",
    "a banana": "kela|केला|banana",
    "water": "paani|पानी|water",
    "tea": "chai|चाय|tea",
    "coffee": "coffee|कॉफ़ी|coffee",
    "milk": "doodh|दूध|milk",
    "juice": "juice|जूस|juice",
    "a book": "kitaab|किताब|book",
    "a letter": "chitthi|चिट्ठी|letter",
    "a story": "kahaani|कहानी|story",
    "a newspaper": "akhbaar|अख़बार|newspaper",
    "a poem": "kavita|कविता|poem",
    "Hindi": "hindi|हिंदी|Hindi",
    "Telugu": "telugu|तेलुगु|Telugu",
    "English": "angrezi|अंग्रेज़ी|English",
    "Tamil": "tamil|तमिल|Tamil",
    "happy": "khush|खुश|happy",
    "sad": "udaas|उदास|sad",
    "busy": "vyast|व्यस्त|busy",
    "ready": "taiyaar|तैयार|ready",
    "friend": "dost|दोस्त|friend",
    "teacher": "shikshak|शिक्षक|teacher",
    "student": "chhatra|छात्र|student",
    "doctor": "doctor|डॉक्टर|doctor",
    "every day": "roz|रोज़|daily",
    "now": "abhi|अभी|now",
    "yesterday": "kal|कल|yesterday",
    "tomorrow": "kal|कल|tomorrow",
    "where": "kahan|कहाँ|where",
    "what": "kya|क्या|what",
    "": "||",
}
FEMININE_ROLES = {"teacher": "shikshika|शिक्षिका|teacher(f)", "student": "chhatraa|छात्रा|student(f)"}
FEMININE_OBJECTS = {
    *["bread", "fish", "tea", "coffee", "a book", "a letter", "a story", "a poem"],
    *["Hindi", "Telugu", "English", "Tamil"],
}
ADJECTIVES = {
    "my": "mer मेर",
    "your": "aapk आपक",
    "his": "usk उसक",
    "her": "usk उसक",
    "our": "hamaar हमार",
    "their": "unk उनक",
    "good": "achchh अच्छ",
}


class Verb(NamedTuple):
    stem: str
    future_stem: str
    past: str  # a form for each agreement that it can have
    takes_ne: bool = True


VERBS = {
    "live": Verb("rah रह", "rah रह", "raha rahi rahe rahin|रहा रही रहे रहीं", takes_ne=False),
    "go": Verb("jaa जा", "jaa जा", "gaya gayi gaye gayin|गया गई गए गईं", takes_ne=False),
    "work": Verb("kar कर", "kar कर", "kiya|किया"),
    "eat": Verb("khaa खा", "khaa खा", "khaaya khaayi|खाया खाई"),
    "drink": Verb("pee पी", "pi पि", "piya pee|पिया पी"),
    "read": Verb("padh पढ़", "padh पढ़", "padha padhi|पढ़ा पढ़ी"),
    "speak": Verb("bol बोल", "bol बोल", "bola boli|बोला बोली"),
}
PAST_GLOSSES = {
    "live": "lived",
    "go": "went",
    "work": "did",
    "eat": "ate",
    "drink": "drank",
    "read": "read",
    "speak": "spoke",
}
AGREEING = ["a ा", "i ी", "e े", "i ी"]
HABITUAL = ["ta ता", "ti ती", "te ते", "ti ती"]
# The fifth form is for "I". A vowel is written as a full letter after another vowel.
FUTURE = ["ega ेगा", "egi ेगी", "enge ेंगे", "engi ेंगी", "unga ूँगा"]
FUTURE_AFTER_VOWEL = ["ega एगा", "egi एगी", "enge एँगे", "engi एँगी", "unga ऊँगा"]

AM, IS, ARE = phrase("hoon hai hain|हूँ है हैं|am is are")
IN, NOT, ASKING = phrase("mein nahin kya|में नहीं क्या|in not (question)")
WORK, PLEASING = phrase("kaam pasand|काम पसंद|work pleasing")

SUFFIXES: set[str] = set()


def render(clause: Clause) -> list[Word]:
    subject = SUBJECTS[clause.subject]
    if clause.verb == "like":
        who = subject.with_ko
    else:
        who = subject.with_ne if _takes_ne(clause) else subject.plain
    return [
        *([ASKING] if clause.mood == "question" else []),
        *phrase(who),
        *phrase(WORDS[clause.time]),
        *_complement(clause, subject.agreement),
        *{"work": [WORK], "like": [PLEASING]}.get(clause.verb, []),
        *([NOT] if clause.mood == "negative" else []),
        *_verb(clause, subject.agreement),
    ]


def _takes_ne(clause: Clause) -> bool:
    return clause.tense == "past" and VERBS[clause.verb].takes_ne


def _complement(clause: Clause, agreement: int) -> list[Word]:
    entry = WORDS[clause.complement]
    if clause.complement in ROLES:
        if agreement in (FEMININE, FEMININE_PLURAL):
            entry = FEMININE_ROLES.get(clause.complement, entry)
        adjectives = filter(None, [clause.owner, "good" if clause.good else ""])
        return [inflect(ADJECTIVES[a], AGREEING[agreement], a) for a in adjectives] + phrase(entry)
    located = clause.complement in PLACES and clause.verb in ("be", "live", "work")
    return phrase(entry) + ([IN] if located else [])


def _verb(clause: Clause, agreement: int) -> list[Word]:
    if clause.verb == "like":
        return [IS]  # "to me tea is pleasing": the thing liked is the subject
    first_person = clause.subject == "I"
    be = AM if first_person else IS if agreement in (MASCULINE, FEMININE) else ARE
    if clause.verb == "be":
        return [be]
    verb, meaning = VERBS[clause.verb], "do" if clause.verb == "work" else clause.verb
    if clause.tense == "present":
        return [inflect(verb.stem, HABITUAL[agreement], meaning), be]
    if clause.tense == "continuous":
        roman, native = verb.stem.split()
        return [Word(roman, native, meaning), inflect("rah रह", AGREEING[agreement], "-ing"), be]
    if clause.tense == "future":
        endings = FUTURE_AFTER_VOWEL if verb.future_stem.split()[0][-1] in "ai" else FUTURE
        ending = endings[-1 if first_person else agreement]
        return [inflect(verb.future_stem, ending, f"will-{meaning}")]
    if verb.takes_ne:
        agreement = FEMININE if clause.complement in FEMININE_OBJECTS else MASCULINE
    roman, native = (forms.split()[agreement] for forms in verb.past.split("|"))
    return [Word(roman, native, PAST_GLOSSES[clause.verb])]
