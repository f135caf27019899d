"""A word-list filter for sentences that will be shown to a room. It misses some, as lists do."""

import re

# Tatoeba's pairs all have an English side, so one English list serves every language.
_ANYWHERE = "fuck shit porn masturbat ejaculat cocksuck blowjob asshole arsehole"
_WORD_STARTS = (
    "bitch bastard cunt whore slut wank prostitut orgasm dildo nigger nigga faggot vagina "
    "testicl clitor genital erotic incest molest pedophil paedophil goddam dickhead brothel"
)
_WHOLE_WORDS = (
    "ass asses arse anal anus boob boobs bollocks cock cocks condom condoms crap cum damn damned "
    "dicks dumbass erection fag fags hooker hookers horny jackass naked nipple nipples nude orgy "
    "penis penises piss pissed pissing pussy rape raped rapes raping rapist rapists retard "
    "retarded semen sex sexual sexually sexy sperm tits twat"
)
_OBSCENE = re.compile(
    "|".join(
        [
            *_ANYWHERE.split(),
            rf"\b(?:{'|'.join(_WORD_STARTS.split())})",
            rf"\b(?:{'|'.join(_WHOLE_WORDS.split())})\b",
            r"\b(?:a|my|your|his|big) dick\b",  # but not the name
        ]
    )
)


def is_obscene(english_text: str) -> bool:
    return _OBSCENE.search(english_text.casefold()) is not None
