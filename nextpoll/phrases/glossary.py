"""Hard phrases with their plain-language explanations."""

from dataclasses import dataclass
from enum import StrEnum


class Case(StrEnum):
    SENSITIVE = "sensitive"
    INSENSITIVE = "insensitive"
    # Capitals mark a noun or a name, which is case-sensitive; other entries are not.
    AUTO = "auto"


@dataclass(frozen=True, slots=True)
class GlossaryEntry:
    phrase: str
    explanation: str
    case: Case = Case.AUTO
    forms: tuple[str, ...] = ()

    @property
    def ignores_case(self) -> bool:
        if self.case is Case.AUTO:
            return self.phrase == self.phrase.lower()
        return self.case is Case.INSENSITIVE

    def spellings(self) -> list[str]:
        """List the phrase and its forms, also as a sentence's start or a heading has them."""
        written = [self.phrase, *self.forms]
        if self.case is Case.AUTO and not self.ignores_case:
            written += [form[:1].upper() + form[1:] for form in written]
            written += [form.upper() for form in written]
        return list(dict.fromkeys(written))
