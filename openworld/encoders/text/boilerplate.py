"""Takes away what a writer did not write for this message: greetings, quoted replies, signatures and disclaimers.

These rules know the commonest forms in seven languages, before any example is taught. Every repeat in them is
bounded, so their time is linear in the text.
"""

import re

SIGNATURE = 600  # characters; more after a sign-off is something else, such as a log


def _pattern(*forms: str) -> re.Pattern[str]:
    return re.compile("|".join(forms), re.IGNORECASE | re.MULTILINE)


_QUOTED_LINE = re.compile(r"^[ \t]{0,3}>(?!>> \w).*\n?", re.MULTILINE)  # but not Python's prompt
_REPLY_HEADER = _pattern(
    r"^(?:On|Am|Le|El|Il|Em|Op) (?=.{0,60}\d).{1,200}?(?:\n.{0,120}?)?"
    r"\b(?:wrote|schrieb.{0,120}|a écrit|escribió|ha scritto|escreveu|schreef.{0,120}) ?:",
    r"^-{2,40} ?(?:Original Message|Ursprüngliche Nachricht|Message d'origine|Mensaje original) ?-{2,40}",
    r"^\*?(?:From|Von|De|Da|Van) ?:.{1,200}\n\*?(?:Sent|Gesendet|Envoyé|Enviad[oa](?: el| em)?|Inviato|Verzonden) ?:",
)
_MAIL = r"(?:e-?mail|message|communication|transmission|nachricht|courriel|mensaje|correo|messaggio|mensagem|bericht)"
_SECRET = r"(?:confiden[tc]i[ae]l|privileged|intended (?:only|solely|exclusively)|vertraulich|riservat|vertrouwelijk)"
# From the start of the sentence to the end of its paragraph.
_NOTICE = _pattern(
    rf"\b(?:this|diese|ce|est[ea]|questo|dit) {_MAIL}\b[^.]{{0,140}}?{_SECRET}",
    rf"\b(?:are not the (?:intended|named) (?:recipient|addressee)|have received this {_MAIL} in error)",
    r"\b(?:confidentiality (?:notice|note)|(?:legal )?disclaimer) ?:[^.]{0,140}?\b(?:recipient|addressee|sender)",
    r"\b(?:consider the environment before printing|nicht der richtige adressat|click here to unsubscribe)",
    rf"\bthis {_MAIL} (?:originated|came|was sent) from outside",
    rf"\bthis {_MAIL} has been (?:checked|scanned) for viruses",
)
_SIGN_OFF = _pattern(
    r"^-- ?$",
    r"^(?:(?:many )?thanks(?: again| in advance| (?:and|&) regards)?|thank you|regards|cheers|best|sincerely|br|vg|mfg"
    r"|danke|vielen dank|gruß|merci|gracias|saludos|grazie|obrigad[oa]|groeten)[ ,.!]{0,3}$",
    r"(?:^|(?<=[.!?] )|(?<= )(?-i:(?=[A-Z])))(?:(?:with )?(?:kind|best|warm)(?:est)? (?:regards|wishes)"
    r"|yours (?:sincerely|faithfully|truly)|(?:mit )?(?:freundliche|beste|viele|liebe)n? gr(?:ü|ue)(?:ß|ss)en?"
    r"|(?:bien )?cordialement|un (?:cordial )?saludo|saludos cordiales|atentamente|(?:cordiali|distinti) saluti"
    r"|atenciosamente|met vriendelijke groet(?:en)?|get outlook for"
    r"|sent from my (?:i(?:phone|pad)|android|samsung|galaxy|mobile device)"
    r"|von meinem \w{1,20} gesendet|envoyé de mon|enviado desde mi)\b",
)
_POSTSCRIPT = re.compile(r"^P\.? ?S\b.*", re.MULTILINE)
_GREETING = re.compile(
    r"\A(?:hi|hello|hey|dear|good (?:morning|afternoon|evening)|hallo|guten tag|sehr geehrter?|bonjour|hola|ciao|olá)"
    r"(?: [\w./'-]{1,20}){0,3} ?[,!:]? {0,9}\n",
    re.IGNORECASE,
)
_SENTENCE_END = re.compile(r"[.!?] |\n")


def own_words(text: str) -> str:
    """A rule that would leave nothing is passed over."""
    text = re.sub(r"\r\n?", "\n", text).strip()
    for rule in (_without_quotes, _without_notices, _without_signature, lambda text: _GREETING.sub("", text)):
        text = rule(text).strip() or text
    return text


def _without_quotes(text: str) -> str:
    if header := _REPLY_HEADER.search(text):
        before, after = text[: header.start()], text[header.end() :]
        text = before + after if after.lstrip().startswith(">") else before  # an answer may follow marked lines
    return _QUOTED_LINE.sub("", text)


def _without_notices(text: str) -> str:
    if not _NOTICE.search(text):
        return text
    kept = []
    for paragraph in re.split(r"\n[ \t]*\n", text):
        notice = _NOTICE.search(paragraph.replace("\n", " "))
        if notice is None:
            kept.append(paragraph)
        elif ends := list(_SENTENCE_END.finditer(paragraph, 0, notice.start())):
            kept.append(paragraph[: ends[-1].end()])
    return "\n\n".join(kept)


def _without_signature(text: str) -> str:
    sign_off = _SIGN_OFF.search(text, max(1, len(text) - SIGNATURE))
    if sign_off is None or _GREETING.fullmatch(text[: sign_off.start()].rstrip() + "\n"):
        return text
    return "\n".join([text[: sign_off.start()], *_POSTSCRIPT.findall(text, sign_off.start())])
