import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nextpoll.errors import NextpollError
from nextpoll.phrases.glossary import Case, GlossaryEntry
from nextpoll.phrases.lemmas import lemmatiser
from nextpoll.phrases.matching import Matcher


def found(phrases, text, case=Case.AUTO):
    entries = [GlossaryEntry(phrase, "", case) for phrase in phrases]
    return {phrases[number] for number in Matcher(entries).find(text)}


@pytest.mark.parametrize(
    ("phrase", "text"),
    [
        ("Büchse der Pandora", "Die Büchse der Pandora."),
        ("Büchse der Pandora", "Bu\u0308chse\u00a0der\u202f Pan\u00addo\u200bra"),
        ("Bu\u0308chse", "Büchse"),
        ("rotation", "Rotation, bitte"),
        ("Straße", "HAUPT-STRASSE"),
        ("schließen", "schliessen"),
        ("schwarzes Loch", "Schwarzes Loch entdeckt"),
        ("definition", "deﬁnition"),
        ("Java", "Java™"),
        ("Rotation", "Rotation¹"),
        ("CO2", "CO₂"),
        ("C++", "in C++, say"),
        ("§ 12", "nach §\u00a012."),
        ("Occam's razor", "Occam’s razor"),
        ("E-Mail", "E\u2011Mail"),
        ("état", "l'État"),
        ("istanbul", "İSTANBUL"),
        ("οδός", "ΟΔΌΣ"),
        ("数据库", "这是数据库系统"),
        ("SQL", "使用SQL查询"),
    ],
)
def test_phrase_is_found_however_it_is_typed(phrase, text):
    assert found([phrase], text) == {phrase}


@pytest.mark.parametrize(
    ("phrase", "text"),
    [
        ("rotation", "rotarier rotationen protation"),
        ("Maß", "Maße"),
        ("Maße", "Masse"),
        ("bar", "bär ba\u0308r barü"),
        ("rot", "rot\u00adieren rot_13 rot13"),
        ("Weg", "Er ist weg."),
        ("foreign key", "foreign\nkey"),
        ("foreign key", "foreign, key"),
        ("कम", "कमी"),
        ("\u00ad", "a\u00adb"),
    ],
)
def test_part_of_a_word_or_another_word_is_not_found(phrase, text):
    assert found([phrase], text) == set()


def test_overlapping_and_nested_entries_are_all_found():
    phrases = ["a b", "b c", "a b c", "b", "c d"]

    assert found(phrases, "a b c") == {"a b", "b c", "a b c", "b"}


def test_case_rule_overrides_the_capitals():
    assert found(["Weg"], "weg", Case.INSENSITIVE) == {"Weg"}
    assert found(["Weg", "ph"], "WEG pH", Case.SENSITIVE) == set()


def test_entries_that_share_a_form_are_both_found():
    entries = [
        GlossaryEntry("axe", "", forms=("axes",)),
        GlossaryEntry("axis", "", forms=("axes",)),
    ]

    assert Matcher(entries).find("Axes") == {0: (), 1: ()}


def occurs(entry, text):
    """Tries every substring of every line."""

    def plain(text):
        return " ".join(unicodedata.normalize("NFC", text.replace("\u00ad", "")).split())

    def splits_a_word(line, at):
        pair = line[max(at - 1, 0) : at + 1]
        return len(pair) == 2 and pair.isalnum()

    fold = str.casefold if entry.case is Case.INSENSITIVE else str
    wanted = {fold(plain(form)) for form in (entry.phrase, *entry.forms)}
    return any(
        fold(line[start:end]) in wanted
        and not splits_a_word(line, start)
        and not splits_a_word(line, end)
        for line in map(plain, text.split("\n"))
        for start in range(len(line))
        for end in range(start + 1, len(line) + 1)
    )


PIECES = ["a", "A", "ä", "a\u0308", "ß", "ss", "1", " ", " ", " ", "\u00a0", "\u00ad", "-", "\n"]


@st.composite
def glossaries_and_texts(draw):
    pieces = draw(st.lists(st.sampled_from(PIECES), min_size=1, max_size=25))
    # Phrases cut from the text itself overlap, nest, and start in the middle of words.
    cuts = st.builds(
        lambda start, size, change: " ".join(change("".join(pieces[start:][:size])).split()),
        st.integers(0, len(pieces) - 1),
        st.integers(1, 6),
        st.sampled_from([str, str, str.upper, str.lower]),
    ).map(lambda phrase: phrase.strip(" \u00ad"))
    cases = st.sampled_from([Case.SENSITIVE, Case.INSENSITIVE])
    entries = st.builds(
        GlossaryEntry, cuts, st.just(""), cases, st.lists(cuts, max_size=1).map(tuple)
    )
    return draw(st.lists(entries, min_size=1, max_size=8)), "".join(pieces)


@settings(max_examples=300)
@given(glossaries_and_texts())
def test_matcher_equals_a_naive_search(example):
    entries, text = example

    expected = {number for number, entry in enumerate(entries) if occurs(entry, text)}
    assert set(Matcher(entries).find(text)) == expected


def test_german_lemmas_find_inflections_and_keep_the_case_rule():
    entries = [
        GlossaryEntry(phrase, "") for phrase in ("schwarzes Loch", "Weg", "rotieren", "(Haus)")
    ]

    matches = Matcher(entries, lemmatiser("de")).find("Schwarze Löcher rotierten weg. ((Häuser))")

    assert matches == {0: ("Schwarze Löcher",), 2: ("rotierten",), 3: ("(Häuser)",)}


def test_english_lemmas_stay_within_a_block():
    matcher = Matcher([GlossaryEntry("foreign key", ""), GlossaryEntry("++", "")], lemmatiser("en"))

    assert matcher.find("Foreign keys ++ a foreign key") == {0: ("Foreign keys",), 1: ()}
    assert matcher.find("foreign\nkeys") == {}


def test_unknown_lemma_language_is_refused():
    with pytest.raises(NextpollError, match="de or en"):
        lemmatiser("tlh")
