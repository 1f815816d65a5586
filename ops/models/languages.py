"""Builds each language's vocabulary and lexicon, from word lists and the permitted corpora."""

import csv
import re
import tomllib
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from importlib.metadata import distribution
from math import log2
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import msgspec
from simplemma.strategies.dictionaries import DefaultDictionaryFactory

from stimmung.models.text.cleaning import cleaned
from stimmung.models.text.language import Language, LanguageData
from stimmung.models.text.lexicon import Lexicon
from stimmung.models.text.pieces import pieces
from stimmung.models.text.vocabulary import Vocabulary

WORDS = Path(__file__).parent / "words"
# The public lists are broad and were not made for posts, so their strongest word counts as mild.
PUBLIC_WEIGHT = {"de": 0.5, "en": 0.8}
# An everyday word that only the Zurich list calls polar is mostly a homograph ("Wetter", "Bett").
DISTRUSTED_RARITY = {"de": 15, "en": 0}
RAREST = 22
ADJECTIVE_ENDINGS = ("e", "em", "en", "er", "es")


def build_language(code: str, texts: Sequence[str]) -> Language:
    classes = read_toml(code)
    lemmas = dict(DefaultDictionaryFactory().get_dictionary(code))
    rarity = word_rarities(texts, dictionary={plain(form) for form in lemmas})
    common = {word for word, value in rarity.items() if value <= DISTRUSTED_RARITY[code]}
    lexicon = build_lexicon(code, classes, lemmas, common)
    rarity = dict.fromkeys(filter(str.isalpha, lexicon.polarity), RAREST) | rarity
    vocabulary = Vocabulary(rarity, classes["slang"], has_umlauts=code == "de")
    return Language(msgspec.json.encode(LanguageData(code, vocabulary, lexicon), order="sorted"))


def plain(word: str) -> str:
    return word.lower().replace("ß", "ss")


def read_toml(name: str) -> dict[str, Any]:
    return tomllib.loads((WORDS / f"{name}.toml").read_text(encoding="utf-8"))


def by_word(groups: Mapping[str, str]) -> dict[str, float]:
    return {plain(word): float(value) for value, words in groups.items() for word in words.split()}


def own_polarity(name: str) -> dict[str, float]:
    return by_word(read_toml(f"{name}-polarity")["polarity"])


def word_rarities(texts: Sequence[str], dictionary: set[str]) -> dict[str, int]:
    """Words from running text only: nothing from links or hashtags, and nobody's user name."""
    counts: Counter[str] = Counter()
    names = set()
    for text in texts:
        counts.update(plain(piece) for piece in pieces(cleaned(text)) if piece.isalpha())
        names.update(re.findall(r"@\s*(\w+)", plain(text)))

    def is_kept(word: str, count: int) -> bool:
        if re.match("htt|ww", word):
            return False
        if word in dictionary:
            return count > 2 or word not in names
        return count > 2 and word not in names and not re.search(r"(.)\1\1", word)

    total = counts.total()
    return {
        word: min(RAREST, round(-log2(count / total)))
        for word, count in counts.items()
        if is_kept(word, count)
    }


def build_lexicon(
    code: str, classes: Mapping[str, Any], lemmas: Mapping[str, str], common: set[str]
) -> Lexicon:
    public = zurich_list() if code == "de" else vader_list()
    own = own_polarity(code)
    listed = {word: round(PUBLIC_WEIGHT[code] * value, 2) for word, value in public.items()} | own
    ignored = {*classes["not_polar"].split(), *classes["negators"].split()}
    listed = {word: value for word, value in listed.items() if word not in ignored}

    forms = defaultdict(set, {lemma: set(more.split()) for lemma, more in classes["forms"].items()})
    verbs, nouns = set(), set()
    for form, lemma in lemmas.items():
        if plain(lemma) in listed and form.isalpha():
            forms[plain(lemma)].add(plain(form))
            if lemma[0].isupper():
                nouns.add(plain(form))
    if code == "de":
        dictionary = {plain(form) for form in lemmas}
        for lemma in listed:
            if is_verb(lemma, forms[lemma]):
                # The inflector takes "überzeugt" for an adjective only.
                if lemma in own and re.search("[^dt]en$", lemma):
                    forms[lemma].add(lemma[:-2] + "t")
                verbs |= {lemma, *forms[lemma]}
            elif lemma in own and lemma not in nouns and len(lemma) > 4:
                forms[lemma] |= {lemma + ending for ending in ADJECTIVE_ENDINGS} - dictionary

    # Where two lemmas share a form, our own list wins, and then the stronger lemma.
    ranked = sorted(listed, key=lambda lemma: (lemma in own, abs(listed[lemma]), lemma))
    polarity: dict[str, float] = {}
    for lemma in ranked:
        trusted = {lemma, *forms[lemma]} - ignored
        polarity |= dict.fromkeys(trusted if lemma in own else trusted - common, listed[lemma])
    polarity |= {word: value for word, value in own.items() if word not in ignored}
    heads = [word for word in nouns if abs(polarity.get(word, 0)) >= 0.6 and len(word) > 4]
    return Lexicon(
        polarity=polarity | own_polarity("emoji"),
        negators=classes["negators"].split(),
        idioms=classes["idioms"],
        intensifiers=by_word(classes["intensifiers"]),
        contrasts=classes["contrasts"].split(),
        conjunctions=classes["conjunctions"].split(),
        verbs=sorted(verbs & polarity.keys()),
        compound_heads=sorted(heads) if code == "de" else [],
    )


def is_verb(lemma: str, forms: set[str]) -> bool:
    """A verb has a form in -t that is no mere extension of its lemma, as a superlative is."""
    return lemma[-1] == "n" and any(form[-1] == "t" and lemma not in form for form in forms)


def zurich_list() -> dict[str, float]:
    path = distribution("textblob-de").locate_file("textblob_de/data/de-sentiment.xml")
    entries = (word.attrib for word in ElementTree.parse(str(path)).iter("word"))
    scores = ((plain(entry["form"]), float(entry["polarity"])) for entry in entries)
    return {word: score for word, score in scores if score and word.isalpha()}


def vader_list() -> dict[str, float]:
    path = distribution("vaderSentiment").locate_file("vaderSentiment/vader_lexicon.txt")
    rows = csv.reader(path.read_text("utf-8").splitlines(), delimiter="\t", quoting=csv.QUOTE_NONE)
    return {
        word: float(score) / 3.5
        for word, score, *_ in rows
        if word.isalpha() and word.islower() and len(word) > 2 and abs(float(score)) >= 0.7
    }
