"""The six categories. A task file's own `category` strings are inconsistent, so its level decides."""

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
