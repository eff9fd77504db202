"""Any text as LaTeX that pdflatex sets with no package, and how wide it comes out."""

import re
import unicodedata

CHARACTER_MACRO = (
    r"\providecommand{\bootfitchar}[2]{\ifdefined\Umathchar"
    r'\iffontchar\font"#2 #1\else{[U+#2]}\fi\else{[U+#2]}\fi}'
)
"""Sets a character if the engine and the font have it, and otherwise its code. A preamble may define it."""

_MATH = (
    "αalpha βbeta γgamma δdelta εvarepsilon ζzeta ηeta θtheta ιiota κkappa λlambda μmu µmu νnu ξxi πpi ρrho "
    "ςvarsigma σsigma τtau υupsilon φphi χchi ψpsi ωomega ΓGamma ΔDelta ∆Delta ΘTheta ΛLambda ΞXi ΠPi ΣSigma "
    "ΥUpsilon ΦPhi ΨPsi ΩOmega ≥geq ≤leq ≠neq ≈approx ±pm ×times ÷div ·cdot ∞infty →rightarrow ←leftarrow "
    "↑uparrow ↓downarrow ∈in √surd ∂partial ~sim |vert \\backslash"
)
_TEXT = "ßss æae ÆAE œoe ŒOE øo ØO łl ŁL ıi …ldots £pounds €texteuro ¥textyen °textdegree §S ‰textperthousand"
_IN_T1 = "ðdh ÐDH þth ÞTH đdj ĐDJ ŋng ŊNG «guillemotleft »guillemotright"
_SIGNS = {
    **{sign: f"\\{sign}" for sign in "#$%&_{}"},
    # After a row's end, the first two would be read as its options. The rest would make ligatures.
    **{sign: f"{{{sign}}}" for sign in "[*-'"},
    **{entry[0]: f"$\\{entry[1:]}$" for entry in _MATH.split()},
    **{entry[0]: f"{{\\{entry[1:]}}}" for entry in _TEXT.split()},
    **{entry[0]: rf"{{\fontencoding{{T1}}\selectfont\{entry[1:]}}}" for entry in _IN_T1.split()},
    **dict(zip("ΑΒΕΖΗΙΚΜΝΟΡΤΧο\xa0", "ABEZHIKMNOPTXo~", strict=True)),
    **{sign: rf"\textsuperscript{{{digit}}}" for digit, sign in enumerate("⁰¹²³⁴⁵⁶⁷⁸⁹")},
    **{sign: rf"\textsubscript{{{digit}}}" for digit, sign in enumerate("₀₁₂₃₄₅₆₇₈₉")},
    # LaTeX reads these as they are, and the command for a grave accent is a backtick.
    **{sign: sign for sign in "àèìòùÀÈÌÒÙ‘’“”"},
    "^": r"\textasciicircum{}",
    "<": "$<$",
    ">": "$>$",
    '"': r"\texttt{\char34}",
    "−": "$-$",
    "–": "{--}",
    "—": "{---}",
}
_ACCENTS = dict(
    zip(
        "\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0323\u0326\u0327\u0328",
        "'^~=u.\"rHvdcck",
        strict=True,
    )
)
_CODE_WIDTH = 10


def escaped(text: str) -> str:
    return "".join(
        _known(sign) or rf"\bootfitchar{{{sign if sign.isprintable() else '?'}}}{{{ord(sign):04X}}}"
        for sign in unicodedata.normalize("NFC", text)
    )


def _known(sign: str) -> str | None:
    if sign in _SIGNS or sign.isascii():
        return _SIGNS.get(sign, sign)
    letter, *marks = list(unicodedata.normalize("NFD", sign))
    if not (letter.isascii() and letter.isalpha() and len(marks) == 1 and marks[0] in _ACCENTS):
        return None
    accent = _ACCENTS[marks[0]]
    if letter in "ij" and accent not in "dck":
        letter = f"\\{letter}"
    # The default encoding has no ogonek.
    encoding = r"\fontencoding{T1}\selectfont" if accent == "k" else ""
    return f"{{{encoding}\\{accent}{{{letter}}}}}"


def width(text: str) -> float:
    """In digits, which are half an em. It errs on the wide side."""
    return sum(map(_sign_width, text))


def _sign_width(sign: str) -> float:
    if sign in " .,:;[]il'!|":
        return 0.67
    if sign in "0123456789()aceftgjorsz_${}/*-":
        return 1
    if _known(sign) is None:
        return _CODE_WIDTH
    if sign in "bdhknpquvxy":
        return 1.12
    return 1.7 if sign.isascii() and sign not in "MW" else 2.1


def wrapped(text: str, room: float) -> list[str]:
    """Lines break at a space, or else after a sign, or else anywhere."""
    lines = [""]
    for word in re.findall(r"[^ ]+ *", text):
        for piece in _pieces(word, room):
            if lines[-1] and width((lines[-1] + piece).rstrip()) > room:
                lines.append("")
            lines[-1] += piece
    return [line.rstrip() for line in lines]


def _pieces(word: str, room: float) -> list[str]:
    if width(word.rstrip()) <= room:
        return [word]
    parts = re.split(r"(?<=[_:($,/])", word)
    return [piece for part in parts for piece in ([part] if width(part) <= room else part)]
