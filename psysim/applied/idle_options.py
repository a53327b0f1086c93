"""Notes on the options of `score`, `posthoc` and `fit` that were given and do nothing."""

from collections.abc import Mapping
from typing import Any

from psysim.protocol import Settings
from psysim.protocol.conditions import Conditions, Scope, described


def unused(
    opening: str, options: Settings, conditions: Conditions, implied: Mapping[str, Any]
) -> list[str]:
    """Return a note for each condition that is not met, with the options that wait for it."""
    given = [name for name in sorted(options.model_fields_set) if conditions[name]]
    scope, by_need = Scope.of(options, conditions, implied), dict[str, list[str]]()
    for name in given:
        if not scope.acts(name):
            by_need.setdefault(described(conditions[name], scope), []).append(name)
    return [
        f"{opening}: {', '.join(names)}. {'They need' if names[1:] else 'It needs'} {need}."
        for need, names in by_need.items()
    ]
