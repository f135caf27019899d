"""Hindi's words and endings. An entry is "romanised|native|gloss"."""

from typing import NamedTuple

from translator.phrasebook.clauses import GROUPS, TONGUES
from translator.phrasebook.words import phrase

# The columns of every table of forms. Respect is shown by the plural.
MASCULINE, FEMININE, PLURAL, FEMININE_PLURAL = range(4)


class Pronoun(NamedTuple):
    plain: str
    ne: str
    ko: str
    se: str


PRONOUNS = {
    "I": Pronoun("main|मैं|I", "maine|मैंने|I(doer)", "mujhe|मुझे|to-me", "mujhse|मुझसे|with-me"),
    "you": Pronoun("aap|आप|you", "aapne|आपने|you(doer)", "aapko|आपको|to-you", "aapse|आपसे|with-you"),
    "he": Pronoun("vah|वह|he", "usne|उसने|he(doer)", "use|उसे|to-him", "usse|उससे|with-him"),
    "she": Pronoun("vah|वह|she", "usne|उसने|she(doer)", "use|उसे|to-her", "usse|उससे|with-her"),
    "we": Pronoun("hum|हम|we", "humne|हमने|we(doer)", "hamein|हमें|to-us", "humse|हमसे|with-us"),
    "they": Pronoun(
        "ve|वे|they", "unhone|उन्होंने|they(doer)", "unhein|उन्हें|to-them", "unse|उनसे|with-them"
    ),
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
    "apple": "seb|सेब|apple",
    "mango": "aam|आम|mango",
    "banana": "kela|केला|banana",
    "water": "paani|पानी|water",
    "tea": "chai|चाय|tea",
    "coffee": "coffee|कॉफ़ी|coffee",
    "milk": "doodh|दूध|milk",
    "juice": "juice|जूस|juice",
    "book": "kitaab|किताब|book",
    "letter": "chitthi|चिट्ठी|letter",
    "story": "kahaani|कहानी|story",
    "newspaper": "akhbaar|अख़बार|newspaper",
    "poem": "kavita|कविता|poem",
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
    "mother": "maa|माँ|mother",
    "father": "pitaji|पिताजी|father",
    "brother": "bhai|भाई|brother",
    "sister": "bahan|बहन|sister",
    "friends": "dost|दोस्त|friend",
    "teachers": "shikshak|शिक्षक|teacher",
    "students": "chhatra|छात्र|student",
    "doctors": "doctor|डॉक्टर|doctor",
    "children": "bachche|बच्चे|children",
    "work": "kaam|काम|work",
    "day": "din|दिन|day",
    "today": "aaj|आज|today",
    "every day": "roz|रोज़|daily",
    "now": "abhi|अभी|now",
    "yesterday": "kal|कल|yesterday",
    "tomorrow": "kal|कल|tomorrow",
    "where": "kahan|कहाँ|where",
    "what": "kya|क्या|what",
    "": "||",
}
# The form before a postposition, where it differs.
OBLIQUE = {
    "friends": "doston|दोस्तों|friends",
    "teachers": "shikshakon|शिक्षकों|teachers",
    "students": "chhatron|छात्रों|students",
    "doctors": "doctoron|डॉक्टरों|doctors",
    "children": "bachchon|बच्चों|children",
    "banana": "kele|केले|banana",
}
FEMININE_ROLES = {"teacher": "shikshika|शिक्षिका|teacher(f)", "student": "chhatraa|छात्रा|student(f)"}
OF_TEXTS = {"happy": "sukhad|सुखद|happy", "sad": "dukhad|दुखद|sad"}
# Any other noun is masculine.
AGREEMENTS = {
    **dict.fromkeys(["she", "sister", "Delhi", "talk", *TONGUES], FEMININE),
    **dict.fromkeys(["bread", "fish", "tea", "coffee"], FEMININE),
    **dict.fromkeys(["book", "letter", "story", "poem"], FEMININE),
    **dict.fromkeys(["you", "we", "they", "father", *GROUPS], PLURAL),
    "mother": FEMININE_PLURAL,
}
# The stems of the words that agree with their noun.
ADJECTIVES = {
    "my": "mer मेर",
    "your": "aapk आपक",
    "his": "usk उसक",
    "her": "usk उसक",
    "our": "hamaar हमार",
    "their": "unk उनक",
    "own": "apn अपन",
    "good": "achchh अच्छ",
    "of": "k क",
    "(which)": "s स",
}
POSTPOSITIONS = {
    "": "||",
    "ne": "ne|ने|(doer)",
    "ko": "ko|को|to",
    "se": "se|से|with",
    "mein": "mein|में|in",
    "par": "par|पर|at",
    "ke paas": "ke paas|के पास|of near",
    "ke liye": "ke liye|के लिए|of sake",
}


class Verb(NamedTuple):
    stem: str
    future_stem: str
    past: str  # a form for each agreement that it can have, and then the gloss
    command: str
    takes_ne: bool = True


VERBS = {
    "live": Verb(
        "rah रह", "rah रह", "raha rahi rahe rahin|रहा रही रहे रहीं|lived", "rahiye रहिए", False
    ),
    "go": Verb("jaa जा", "jaa जा", "gaya gayi gaye gayin|गया गई गए गईं|went", "jaaiye जाइए", False),
    "come": Verb("aa आ", "aa आ", "aaya aayi aaye aayin|आया आई आए आईं|came", "aaiye आइए", False),
    "do": Verb("kar कर", "kar कर", "kiya ki|किया की|did", "keejiye कीजिए"),
    "eat": Verb("khaa खा", "khaa खा", "khaaya khaayi|खाया खाई|ate", "khaaiye खाइए"),
    "drink": Verb("pee पी", "pi पि", "piya pee|पिया पी|drank", "peejiye पीजिए"),
    "read": Verb("padh पढ़", "padh पढ़", "padha padhi|पढ़ा पढ़ी|read", "padhiye पढ़िए"),
    "speak": Verb("bol बोल", "bol बोल", "bola boli|बोला बोली|spoke", "boliye बोलिए"),
    "tell": Verb("sunaa सुना", "sunaa सुना", "sunaaya sunaayi|सुनाया सुनाई|told", "sunaaiye सुनाइए"),
}
AGREEING = ["a ा", "i ी", "e े", "i ी"]
HABITUAL = ["ta ता", "ti ती", "te ते", "ti ती"]
# The fifth form is for "I". A vowel is written as a full letter after another vowel.
FUTURE = ["ega ेगा", "egi ेगी", "enge ेंगे", "engi ेंगी", "unga ूँगा"]
FUTURE_AFTER_VOWEL = ["ega एगा", "egi एगी", "enge एँगे", "engi एँगी", "unga ऊँगा"]

AM, IS, ARE = phrase("hoon hai hain|हूँ है हैं|am is are")
NOT, DO_NOT, ASKING, WHICH = phrase("nahin mat kya kaun|नहीं मत क्या कौन|not do-not (question) which")
WORK, PLEASING, TALK = phrase("kaam pasand baat|काम पसंद बात|work pleasing talk")
BY_READING = phrase("padhkar|पढ़कर|by-reading")[0]
