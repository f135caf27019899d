"""Telugu's words and endings. An entry is "romanised|native|gloss".

In the romanisation "dh" is the dental sound and "d" the retroflex one, which is all that
separates "tinadhu" (she does not eat) from "tinadu" (he does not eat).
"""

from typing import NamedTuple

from translator.phrasebook.words import phrase

# The columns of every table of forms. Respect is shown by the plural. One thing agrees like "she".
SPEAKER, WE, HE, SHE, PLURAL, THINGS = range(6)
PERSONS = ["I", "we", "he", "she", "you/they", "things"]


class Person(NamedTuple):
    agreement: int
    plain: str
    dative: str
    oblique: str = ""  # the form before a postposition, where it differs


PEOPLE = {
    "I": Person(SPEAKER, "nenu|నేను|I", "naaku|నాకు|to-me", "naa|నా|my"),
    "you": Person(PLURAL, "meeru|మీరు|you", "meeku|మీకు|to-you", "mee|మీ|your"),
    "he": Person(HE, "atanu|అతను|he", "ataniki|అతనికి|to-him", "atani|అతని|his"),
    "she": Person(SHE, "aame|ఆమె|she", "aameku|ఆమెకు|to-her"),
    "we": Person(WE, "memu|మేము|we", "maaku|మాకు|to-us", "maa|మా|our"),
    "they": Person(PLURAL, "vaallu|వాళ్ళు|they", "vaallaku|వాళ్ళకు|to-them", "vaalla|వాళ్ళ|their"),
    "mother": Person(SHE, "amma|అమ్మ|mother", "ammaku|అమ్మకు|to-mother"),
    "father": Person(PLURAL, "naanna|నాన్న|father", "naannaku|నాన్నకు|to-father"),
    "brother": Person(
        HE,
        "tammudu|తమ్ముడు|younger-brother",
        "tammudiki|తమ్ముడికి|to-younger-brother",
        "tammudi|తమ్ముడి|younger-brother",
    ),
    "sister": Person(SHE, "chelli|చెల్లి|younger-sister", "chelliki|చెల్లికి|to-younger-sister"),
    "friend": Person(
        HE, "snehitudu|స్నేహితుడు|friend", "snehitudiki|స్నేహితుడికి|to-friend", "snehitudi|స్నేహితుడి|friend"
    ),
    "teacher": Person(
        HE,
        "upaadhyaayudu|ఉపాధ్యాయుడు|teacher",
        "upaadhyaayudiki|ఉపాధ్యాయుడికి|to-teacher",
        "upaadhyaayudi|ఉపాధ్యాయుడి|teacher",
    ),
    "student": Person(HE, "vidhyaarthi|విద్యార్థి|student", "vidhyaarthiki|విద్యార్థికి|to-student"),
    "doctor": Person(HE, "daaktaru|డాక్టరు|doctor", "daaktaruku|డాక్టరుకు|to-doctor"),
    "friends": Person(
        PLURAL,
        "snehitulu|స్నేహితులు|friends",
        "snehitulaku|స్నేహితులకు|to-friends",
        "snehitula|స్నేహితుల|friends",
    ),
    "teachers": Person(
        PLURAL,
        "upaadhyaayulu|ఉపాధ్యాయులు|teachers",
        "upaadhyaayulaku|ఉపాధ్యాయులకు|to-teachers",
        "upaadhyaayula|ఉపాధ్యాయుల|teachers",
    ),
    "students": Person(
        PLURAL,
        "vidhyaarthulu|విద్యార్థులు|students",
        "vidhyaarthulaku|విద్యార్థులకు|to-students",
        "vidhyaarthula|విద్యార్థుల|students",
    ),
    "doctors": Person(
        PLURAL,
        "daaktarlu|డాక్టర్లు|doctors",
        "daaktarlaku|డాక్టర్లకు|to-doctors",
        "daaktarla|డాక్టర్ల|doctors",
    ),
    "children": Person(
        PLURAL, "pillalu|పిల్లలు|children", "pillalaku|పిల్లలకు|to-children", "pillala|పిల్లల|children"
    ),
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
    "apple": "apple|ఆపిల్|apple",
    "mango": "maamidipandu|మామిడిపండు|mango",
    "banana": "aratipandu|అరటిపండు|banana",
    "water": "neellu|నీళ్ళు|water",
    "tea": "tea|టీ|tea",
    "coffee": "coffee|కాఫీ|coffee",
    "milk": "paalu|పాలు|milk",
    "juice": "juice|జ్యూస్|juice",
    "book": "pustakam|పుస్తకం|book",
    "letter": "uttaram|ఉత్తరం|letter",
    "story": "katha|కథ|story",
    "newspaper": "vaartaapatrika|వార్తాపత్రిక|newspaper",
    "poem": "kavita|కవిత|poem",
    "Hindi": "hindi|హిందీ|Hindi",
    "Telugu": "telugu|తెలుగు|Telugu",
    "English": "english|ఇంగ్లీషు|English",
    "Tamil": "tamilam|తమిళం|Tamil",
    "happy": "santoshangaa|సంతోషంగా|happy",
    "sad": "vichaarangaa|విచారంగా|sad",
    "busy": "busygaa|బిజీగా|busy",
    "ready": "siddhangaa|సిద్ధంగా|ready",
    "home": "illu|ఇల్లు|home",
    "school": "badi|బడి|school",
    "work": "pani|పని|work",
    "day": "roju|రోజు|day",
    "today": "eeroju|ఈరోజు|today",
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
    "own": "tana|తన|own",
    "which": "e|ఏ|which",
    "good": "manchi|మంచి|good",
    "": "||",
}
DESTINATIONS = {
    "here": "ikkadiki|ఇక్కడికి|to-here",
    "work": "paniki|పనికి|to-work",
    "there": "akkadiki|అక్కడికి|to-there",
    "where": "ekkadiki|ఎక్కడికి|to-where",
    "home": "intiki|ఇంటికి|to-home",
    "school": "badiki|బడికి|to-school",
}

PLURAL_THINGS = {"water", "milk", "fish"}
OBLIQUE = {"water": "neella|నీళ్ళ|water", "milk": "paala|పాల|milk"}
OF_A_SITE = {"here": "ikkadi|ఇక్కడి|of-here", "there": "akkadi|అక్కడి|of-there"}
KINDS = {"Tamil": "tamila|తమిళ|Tamil"}
# What a story is, and the form that goes before a noun.
OF_TEXTS = {
    "happy": phrase("santoshakarangaa santoshakaramaina|సంతోషకరంగా సంతోషకరమైన|happy happy"),
    "sad": phrase("vichaarakarangaa vichaarakaramaina|విచారకరంగా విచారకరమైన|sad sad"),
}

# "We are friends" has no verb: the noun itself agrees with the subject.
HUMAN = ["udini ుడిని", "ulam ులం", "udu ుడు", "uraalu ురాలు", "ulu ులు"]
NOUNS = {
    "friend": ("snehit స్నేహిత", HUMAN),
    "teacher": ("upaadhyaay ఉపాధ్యాయ", HUMAN),
    "student": ("vidhyaarth విద్యార్థ", ["ini ిని", "ulam ులం", "i ి", "ini ిని", "ulu ులు"]),
    "doctor": ("daaktar డాక్టర", ["uni ుని", "lam ్లం", "u ు", "u ు", "lu ్లు"]),
}
GOOD_ONE = ("manchi మంచి", ["vaadini వాడిని", "vaallam వాళ్ళం", "vaadu వాడు", "dhi ది", "vaaru వారు"])
RELATIVE_SPEAKING = {
    "mother": "ammanu|అమ్మను|mother(I)",
    "father": "naannanu|నాన్నను|father(I)",
    "brother": "tammudini|తమ్ముడిని|younger-brother(I)",
    "sister": "chellini|చెల్లిని|younger-sister(I)",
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
    "do": Verb("chest చేస్త", "ches చేశ", "chey చేయ", "chesindhi చేసింది", "did"),
    "go": Verb("velt వెళ్త", "vell వెళ్ళ", "vell వెళ్ళ", "vellindhi వెళ్ళింది", "went"),
    "eat": Verb("tint తింట", "tinn తిన్న", "tin తిన", "tinnadhi తిన్నది", "ate"),
    "drink": Verb("taagut తాగుత", "taag తాగ", "taag తాగ", "taagindhi తాగింది", "drank"),
    "read": Verb("chadhuvut చదువుత", "chadhiv చదివ", "chadhav చదవ", "chadhivindhi చదివింది", "read"),
    "speak": Verb(
        "maatlaadut మాట్లాడుత", "maatlaad మాట్లాడ", "maatlaad మాట్లాడ", "maatlaadindhi మాట్లాడింది", "spoke"
    ),
    "please": Verb("nachchut నచ్చుత", "nachch నచ్చ", "nachch నచ్చ", "nachchindhi నచ్చింది", "pleased"),
}
PERSONAL = ["aanu ాను", "aamu ాము", "aadu ాడు", "undhi ుంది", "aaru ారు", "aayi ాయి"]
CONTINUOUS = ["unnaanu ున్నాను", "unnaamu ున్నాము", "unnaadu ున్నాడు", "ondhi ోంది", "unnaaru ున్నారు"]
NEGATIVE = ["anu ను", "amu ము", "adu డు", "adhu దు", "aru రు", "avu వు"]

BE = phrase(
    "unnaanu unnaamu unnaadu undhi unnaaru unnaayi|ఉన్నాను ఉన్నాము ఉన్నాడు ఉంది ఉన్నారు ఉన్నాయి"
    "|am are(we) is(he) is(she/it) are(you/they) are(things)"
)
BE_NOT = phrase(
    "lenu lemu ledu ledhu leru levu|లేను లేము లేడు లేదు లేరు లేవు"
    "|am-not are-not(we) is-not(he) is-not are-not(you/they) are-not(things)"
)
IN, THAT_IS_IN, TO, WITH = phrase("lo loni ki tho|లో లోని కి తో|in that-is-in to with")
FOR, TOWARDS, AT_HOME = phrase("kosam dhaggaraku intlo|కోసం దగ్గరకు ఇంట్లో|for to at-home")
NOT, WORK, LIKING, AS_FOR = phrase("kaadhu pani ishtam ante|కాదు పని ఇష్టం అంటే|not work liking as-for")
WELL, WHO_IS, WHAT_IS = phrase("baagaa unde emiti|బాగా ఉండే ఏమిటి|good who-is what")
COMES, DOES_NOT_COME = phrase("vachchu raadhu|వచ్చు రాదు|comes does-not-come")
