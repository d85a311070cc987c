"""Reads a site owner's glossary."""

import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from nextpoll.errors import NextpollError
from nextpoll.phrases.glossary import Case, GlossaryEntry
from warehouse.reading import read_table
from warehouse.reading.columns import Columns, plain
from warehouse.reading.records import Record
from warehouse.reading.sources import Warn, ignore

MAX_ENTRIES = 1_000_000
MAX_PHRASE_LENGTH = 500

_COLUMNS = {
    "phrase": ["term", "expression", "word", "entry", "begriff", "ausdruck", "wort"],
    "explanation": [
        *("definition", "meaning", "description"),
        *("erklärung", "erklaerung", "erläuterung", "bedeutung"),
    ],
    "case": ["case sensitive", "case rule", "match case"],
    "ignore_case": ["case insensitive"],
    "part_of_speech": ["pos", "word class", "wortart"],
    "forms": ["inflected forms", "inflections", "variants", "formen"],
}
_REQUIRED = ("phrase", "explanation")
_MOST_COLUMNS = 30
_YES = {"true", "yes", "y", "1", "1.0", "x", "ja", "wahr"}
_NO = {"false", "no", "n", "0", "0.0", "nein", "falsch"}
_NOUNS = {"noun", "n", "propernoun", "propername", "propn", "name"}
_NOUNS |= {"substantiv", "nomen", "eigenname"}
_CASES = {
    **dict.fromkeys((*_YES, "sensitive", "casesensitive", "exact"), Case.SENSITIVE),
    **dict.fromkeys((*_NO, "insensitive", "caseinsensitive", "ignore"), Case.INSENSITIVE),
    "auto": Case.AUTO,
}


def read_glossary(
    path: Path, default_case: Case = Case.AUTO, warn: Warn = ignore
) -> list[GlossaryEntry]:
    """Read each phrase once, in the file's order. A repeated phrase adds to its first row."""
    table = read_table(path, _COLUMNS, _REQUIRED, reshape=_pairs, warn=warn)
    if table.height > MAX_ENTRIES:
        raise NextpollError(f"{path} has over {MAX_ENTRIES:,} entries. Shorten it.")
    for column, effect in (("phrase", "left out"), ("explanation", "indexed but never marked")):
        if rows := table.filter(table[column].is_null())["row"].to_list():
            listed = ", ".join(map(str, rows[:5])) + (" and more" if rows[5:] else "")
            warn(f"{path}: entries with no {column} are {effect}: row {listed}.")
    entries: dict[str, GlossaryEntry] = {}
    for row in table.drop_nulls("phrase").iter_rows(named=True):
        try:
            entry = _entry(row, default_case)
        except ValueError as error:
            raise NextpollError(f"{path}, row {row['row']}: {error}") from None
        if earlier := entries.get(entry.phrase):
            lines = f"{earlier.explanation}\n{entry.explanation}".splitlines()
            explanation = "\n".join(_distinct(lines))
            forms = _distinct(earlier.forms + entry.forms)
            entry = replace(earlier, explanation=explanation, forms=forms)
        entries[entry.phrase] = entry
    if not entries:
        raise NextpollError(f"{path} has no entries. Add rows with a phrase and its explanation.")
    return list(entries.values())


def _pairs(record: Record) -> Iterable[Record] | None:
    """Return the entries of a JSON object that maps each phrase to its explanation."""
    known = Columns({name: [name, *others] for name, others in _COLUMNS.items()}).positions(record)
    # "term" may well be a phrase, but hardly alone or beside another name of a column.
    is_entry = len(known) >= min(2, len(record)) or any(name in record for name in _REQUIRED)
    is_mapping = not is_entry or len(record) > _MOST_COLUMNS
    if not is_mapping or not all(isinstance(value, str) for value in record.values()):
        return None
    return [{"phrase": phrase, "explanation": text} for phrase, text in record.items()]


def _entry(row: Record, default_case: Case) -> GlossaryEntry:
    phrase = " ".join(row["phrase"].split())
    separators = r"[;|\n]" if "," in phrase else r"[;|\n,]"
    forms = _distinct(" ".join(form.split()) for form in re.split(separators, row["forms"] or ""))
    if max(map(len, (phrase, *forms))) > MAX_PHRASE_LENGTH:
        raise ValueError(
            f"a phrase is over {MAX_PHRASE_LENGTH} characters long. Check the row's columns."
        )
    return GlossaryEntry(phrase, row["explanation"] or "", _case(row) or default_case, forms)


def _case(row: Record) -> Case | None:
    if written := row["case"] or row["ignore_case"]:
        rule = _CASES.get(written.lower()) or _CASES.get(plain(written))
        if rule is None:
            raise ValueError(f"{written[:40]!r} is not a case rule. Write true, false or auto.")
        opposite = {Case.SENSITIVE: Case.INSENSITIVE, Case.INSENSITIVE: Case.SENSITIVE}
        return rule if row["case"] else opposite.get(rule, rule)
    if row["part_of_speech"]:
        return Case.AUTO if plain(row["part_of_speech"]) in _NOUNS else Case.INSENSITIVE
    return None


def _distinct(texts: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, texts)))
