"""Categories: the benchmark's six, which a task's level decides, and a user's own."""

import unicodedata

CATEGORY_TITLES = {
    "continuous": "Continuous evolution",
    "kinematics": "Kinematics",
    "relational": "Relational change",
    "transformation": "State transformation",
    "causal": "Causal change",
    "behavior": "Human and animal behavior",
}
UNCATEGORIZED = "other"

_BY_LEVEL: dict[int | None, str] = {**dict(enumerate(CATEGORY_TITLES, start=1)), 7: "behavior"}


def category_of(level: int | None) -> str:
    return _BY_LEVEL.get(level, UNCATEGORIZED)


def category_name(text: str) -> str:
    """One word that is safe in a gate, a link or a cell: "Pick & Place" is `pick_place`.

    Empty for a text with no letter or digit.
    """
    plain = unicodedata.normalize("NFKC", text).lower()
    spaced = "".join(char if _is_of_a_word(char) else " " for char in plain)
    return "_".join(filter(None, (word.strip("-") for word in spaced.split())))


def category_title(name: str) -> str:
    """A user's own goes by its name, which is what they type in a gate."""
    return "Other" if name == UNCATEGORIZED else CATEGORY_TITLES.get(name, name)


def _is_of_a_word(char: str) -> bool:
    return char == "-" or unicodedata.category(char)[0] in "LMN"
