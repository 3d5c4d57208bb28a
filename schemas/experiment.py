"""An A/B split's arms with their conversion rates, and whether one has won."""

import math
from collections.abc import Mapping, Sequence

from msgspec import Struct

LEAST_VISITORS = 100  # In each arm.
LEAST_CONVERTED = 20  # In all together.
_Z = 1.959964  # For 95%.


class Arm(Struct, frozen=True):
    variant: str
    visitors: int
    converted: int  # Those of them who have converted since.
    rate: float | None
    low: float
    high: float


class Experiment(Struct, frozen=True):
    arms: list[Arm]
    winner: str | None  # None while it is too early to call.
    verdict: str


def wilson(converted: int, visitors: int) -> tuple[float, float]:
    if not visitors:
        return 0, 1
    middle = converted + _Z**2 / 2
    spread = _Z * math.sqrt(converted * (visitors - converted) / visitors + _Z**2 / 4)
    whole = visitors + _Z**2
    return max(0, (middle - spread) / whole), min(1, (middle + spread) / whole)


def judge(
    variants: Sequence[str], visitors: Mapping[str, int], converted: Mapping[str, int]
) -> Experiment:
    """Intervals must not overlap. That is stricter than one test, as people look often."""
    arms = []
    for name in variants:
        seen = visitors.get(name, 0)
        won = min(seen, converted.get(name, 0))
        arms.append(Arm(name, seen, won, won / seen if seen else None, *wilson(won, seen)))
    best, *rest = sorted(arms, key=lambda arm: arm.rate or 0, reverse=True)
    if min(arm.visitors for arm in arms) < LEAST_VISITORS:
        reason = f"each variant needs {LEAST_VISITORS} visitors"
    elif sum(arm.converted for arm in arms) < LEAST_CONVERTED:
        reason = f"it takes {LEAST_CONVERTED} visitors who convert"
    elif any(arm.high >= best.low for arm in rest):
        reason = "the intervals overlap"
    else:
        return Experiment(arms, best.variant, f"{best.variant} converts best.")
    return Experiment(arms, None, f"It is too early to call: {reason}.")
