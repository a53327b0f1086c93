"""Which column of a bank plays which role."""

import re
from collections.abc import Iterator, Mapping
from functools import cache, lru_cache
from itertools import chain

import numpy as np

from psysim.io.banks.layouts import LAYOUTS, OWN, REFUSED, ROLES, BankLayout
from psysim.io.tables.items import ITEM_NAMES, item_column
from psysim.io.tables.layout import Expected
from psysim.io.tables.table import Table, fold
from psysim.irt.bank import MOST_THRESHOLDS
from psysim.support.errors import InputError, suggest

IGNORE = "ignore"
LOCATIONS = ("b", "b#", "intercept", "intercept#", "parameter#")  # a bank needs one of these

_USUAL_SCALINGS = (1, 1.7, 1.701, 1.702)


@cache
def expected_names(pairs: tuple[tuple[str, str], ...]) -> Expected:
    """Return the names by which a bank's header is found below a title."""
    given = dict(pairs)
    names = [*chain(*ROLES.values()), "d", *given.values()]
    names += [name for layout in LAYOUTS for name in layout.roles.values()]
    names += [role for role, name in given.items() if name == IGNORE]
    folded = {fold(name).removeprefix("-") for name in names if not name.isdigit()}
    later = {
        name.replace("#", str(step))
        for name in folded
        if "#" in name
        for step in range(2, MOST_THRESHOLDS + 2)
    }
    firsts = (name.replace("#", "1") for name in folded)
    return Expected({*ITEM_NAMES, *later, *firsts}, later, part_name="par|prm|bank|pool")


@lru_cache(maxsize=1024)
def _plain(name: str) -> str:
    """Drop case, punctuation, and the prefix that R adds when it saves mirt's whole list."""
    return re.sub(r"[ _.\-]", "", fold(name).removeprefix("items."))


@cache
def _family(role: str) -> str:
    return re.sub(r"(?<!\d)(0|[1-9]\d*)$", "#", role)


class BankColumns:
    """A table, with the column that plays each role. Numbered roles are b1, b2 and so on."""

    def __init__(self, table: Table, given: Mapping[str, str], layout: BankLayout | None) -> None:
        self.table = table
        self.at: dict[str, int] = {}
        self.notes: list[str] = []
        self._negated: set[str] = set()
        # The columns that have no role yet, by their plain names.
        self.free = {column: _plain(name) for column, name in enumerate(table.names)}
        self._place_given(given)
        located = {role.removesuffix("#") for role in LOCATIONS if self.has(role)}
        if len(located) > 1:
            raise InputError(f"columns: give {' or '.join(sorted(located))}, not both.")
        for marks, what in REFUSED.items():
            if self._shows(marks, self.free):
                column = self._named(marks.split()[0])[0]
                cause = f"this is {what} If it is not, say what this column is with --columns."
                raise table.fault(cause, None, column)
        in_use = self.free | {column: _plain(table.names[column]) for column in self.at.values()}
        fitting = (each for each in LAYOUTS if not located and self._shows(each.marks, in_use))
        self.layout = layout or next(fitting, OWN)
        self._place_known()
        taken = [column for column in range(len(table.columns)) if column not in self.free]
        if "item" not in self.at and (item := item_column(table, taken)) in self.free:
            self._take("item", item)
        self._check_numbering()

    def has(self, family: str) -> bool:
        return family in map(_family, self.at)

    def series(self, stem: str) -> list[str]:
        """Return the roles such as b1, b2, … that have a column."""
        roles = (f"{stem}{step}" for step in range(1, len(self.at) + 1))
        return [role for role in roles if role in self.at]

    def numbers(self, role: str, empty: float = np.nan) -> np.ndarray:
        """Return a role's values, with `empty` where the cell is empty or there is no column."""
        if role not in self.at:
            return np.full(len(self.table.rows), empty, float)
        values = self.table.numbers(self.at[role], np.nan) * (-1 if role in self._negated else 1)
        return np.where(np.isnan(values), empty, values)

    def fault(self, cause: str, row: int, *roles: str) -> InputError:
        """Return the error for a row, in the first of these roles that has a column."""
        column = next((self.at[role] for role in roles if role in self.at), None)
        return self.table.fault(cause, row, column)

    def threshold_fault(self, cause: str, row: int, step: int) -> InputError:
        roles = f"b{step}", f"intercept{step}", f"offset{step}", "b", "intercept"
        return self.fault(cause, row, *roles)

    def refuse(self, bad: np.ndarray, cause: str, *roles: str) -> None:
        if bad.any():
            raise self.fault(cause, int(bad.argmax()), *roles)

    def refuse_thresholds(self, bad: np.ndarray, cause: str, first: int = 1) -> None:
        """Raise for the first of items × thresholds. `{}` in `cause` stands for its number."""
        if bad.any():
            row, place = np.argwhere(bad)[0].tolist()
            raise self.threshold_fault(cause.format(first + place), row, first + place)

    def renamed(self) -> str:
        """Return the roles that have a column of another name, as `columns` would give them."""
        pairs: dict[str, list[str]] = {}
        for role, column in self.at.items():
            name = "-" * (role in self._negated) + self.title(column)
            if role != "item" and _plain(role) != name.casefold():
                pairs.setdefault(_family(role), []).append(f"{role}={name}")
        return ", ".join(
            ", ".join(each if len(each) < 3 else [each[0], "…", each[-1]])
            for each in pairs.values()
        )

    def title(self, column: int) -> str:
        return self.table.title(column)[:60]

    @staticmethod
    def _shows(marks: str, names: Mapping[int, str]) -> bool:
        return all(
            (_plain(mark.lstrip("!")) in names.values()) != mark.startswith("!")
            for mark in marks.split()
        )

    def _named(self, name: str) -> list[int]:
        """Return the free columns of a name. Case counts only between two, such as d and D."""
        plain = _plain(name)
        found = [column for column, own in self.free.items() if own == plain]
        return [column for column in found if self.title(column) == name] or found

    def _matches(self, name: str) -> Iterator[tuple[str, int]]:
        """Yield the free columns that a name stands for, each with the number in place of `#`."""
        if "#" not in name or name == "#":
            yield from (("", column) for column in self._named(name))
            return
        pattern = re.compile(r"(\d{1,9})".join(map(re.escape, _plain(name).split("#", 1))))
        for column, own in list(self.free.items()):
            if match := pattern.fullmatch(own):
                yield str(int(match[1])), column

    def _take(self, role: str, column: int) -> None:
        if role in self.at:
            cause = (
                f"duplicate: {self.title(self.at[role])} gives {role} too. "
                f"Say which is meant, as in --columns {self.title(column)}={IGNORE}."
            )
            raise self.table.fault(cause, None, column)
        self.at[role] = column
        del self.free[column]

    def _place(self, role: str, name: str, matches: list[tuple[str, int]]) -> None:
        for number, column in matches:
            self._take(role.replace("#", number), column)
            if name.startswith("-"):
                self._negated.add(role.replace("#", number))

    def _place_given(self, given: Mapping[str, str]) -> None:
        for role, name in given.items():
            ignored = name == IGNORE
            if not ignored and role not in ROLES and _family(role) not in ROLES:
                raise InputError(
                    f"columns: {role!r} is no role of a column. Write a=Slope for the column "
                    f"Slope, and N={IGNORE} to leave N out. {suggest(role, ROLES)}"
                )
            if not ignored and ("#" in role) != ("#" in name and name != "#"):
                raise InputError(f"columns: {role}={name} needs a # on both sides, or on neither.")
            title = role if ignored else name.removeprefix("-")
            matches = list(self._matches(title))
            if not matches and title.isdecimal() and int(title) - 1 in self.free:
                matches = [("", int(title) - 1)]
            if not matches:
                choices = [self.table.header[at] if self.table.header else "" for at in self.free]
                names = (each or at + 1 for each, at in zip(choices, self.free, strict=True))
                cause = f"columns: {title!r} is not a column, or is given twice."
                raise self.table.fault(f"{cause} {suggest(title, names)}")
            if ignored:
                for _, column in matches:
                    del self.free[column]
            else:
                self._place(role, name, matches)

    def _place_known(self) -> None:
        own = {role: (name,) for role, name in self.layout.roles.items()}
        given = set(self.at)
        for role, names in (own | {key: ROLES[key] for key in ROLES if key not in own}).items():
            if role in LOCATIONS and role not in own and self._is_located_otherwise(role):
                continue
            found = ((name, list(self._matches(name.removeprefix("-")))) for name in names)
            name, matches = next((each for each in found if each[1]), ("", []))
            self._place(role, name, [m for m in matches if role.replace("#", m[0]) not in given])
        if not any(self.has(role) for role in LOCATIONS):
            titles = ", ".join(map(self.title, range(len(self.table.columns))[:20]))
            raise self.table.fault(
                f"a bank needs a column b, or b1, b2, … for grm and gpcm. Its columns are: "
                f"{titles[:200]}. Say which they are, as in --columns a=Slope,b=Location or "
                "b#=Step#, or intercept=d where the logit is a·θ + d."
            )
        self._tell_d_from_scaling()

    def _is_located_otherwise(self, role: str) -> bool:
        """Say whether a role is b in a bank that has intercepts already, or the reverse."""
        stem = role.removesuffix("#")
        return any(self.has(other) for other in LOCATIONS if other.removesuffix("#") != stem)

    def _tell_d_from_scaling(self) -> None:
        """Place the columns d and D. Headers may have lost their case, so values speak first."""
        found = {column: self.title(column) for column, own in self.free.items() if own == "d"}
        case_is_kept = any(name.islower() and len(name) <= 2 for name in self.table.header or [])

        def meaning(column: int) -> str | None:
            values = self.table.numbers(column, empty=1.0)
            if set(found.values()) == {"d", "D"}:
                return found[column]
            if (values != 1).any():
                usual = np.isin(values, _USUAL_SCALINGS).all()
                return "D" if usual or (found[column] == "D" and values.min() > 1) else "d"
            return "D" if found[column] == "D" and case_is_kept and len(found) == 1 else None

        meanings = {column: meaning(column) for column in found}
        for column in sorted(found, key=lambda column: meanings[column] is None):
            role = meanings[column] or ("D" if "d" in self.at else "d")
            self._take(role, column)
            if role != found[column]:
                what = "the upper asymptote" if role == "d" else "the scaling constant"
                self.notes.append(f"the bank's column {found[column]} is read as {what}.")

    def _check_numbering(self) -> None:
        for role, column in self.at.items():
            stem = _family(role).removesuffix("#")
            if stem == role or role in ("intercept0", "weight0"):
                continue
            step = int(role.removeprefix(stem))
            if step != 1 and (f"{stem}{step - 1}" not in self.at or step > MOST_THRESHOLDS):
                raise self.table.fault(
                    f"thresholds run from 1 without a gap, to {MOST_THRESHOLDS} at most. "
                    "Number them so, or name each with --columns b1=…,b2=….",
                    None,
                    column,
                )
