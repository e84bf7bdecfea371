"""What a practice page needs to mark an entry: the numbers that count as right, and each slip's."""

from collections.abc import Iterable
from typing import Any

from . import exercise
from .draws import Draw
from .exercise import Crowd, Exercise
from .questions import Question
from .rounding import FEWEST_PLACES, MOST_PLACES, USUAL_DIGITS, Precision
from .slips import SIGN, Slip

_PLACES = [Precision(USUAL_DIGITS + more) for more in range(3)]


def marking_data(draw: Draw) -> dict[str, Any]:
    """As practice.js reads it."""
    worked = Exercise(draw.graph, draw.asked)
    causes = {slip.cause: slip for slip in worked.slips}
    numbering = {cause: i for i, cause in enumerate(causes)}
    return {
        "limits": {
            "loosest": exercise.LOOSEST,
            "tightest": exercise.TIGHTEST,
            "chance": exercise.CHANCE,
            "places": USUAL_DIGITS,
            "fewestPlaces": FEWEST_PLACES,
        },
        "sign": SIGN,
        "coincidence": exercise.COINCIDENCE,
        "causes": [[cause, slip.family] for cause, slip in causes.items()],
        "questions": [_question(worked, question, numbering) for question in draw.asked],
    }


def _question(worked: Exercise, question: Question, numbering: dict[str, int]) -> dict[str, Any]:
    right, rounding = worked.right[question], worked.rounding
    known = [slip for slip in worked.slips if question in slip.numbers]
    crowd = Crowd(question, right, known)

    def entry(slip: Slip) -> list[float]:
        number = slip.numbers[question]
        spread = worked.spread(question, _PLACES[0], number)
        density = crowd.density(number)
        return [
            float(f"{number:.12g}"),
            numbering[slip.cause],
            float(f"{spread:.3g}"),
            float(f"{density:.3g}"),
        ]

    # Three digits of a small number take more places than people work to.
    is_small = abs(right) < 10.0 ** (USUAL_DIGITS - MOST_PLACES - 1)
    figures = Precision(USUAL_DIGITS, significant=True, doubtful=not is_small)
    fine = rounding.spread(question, _PLACES[-1])  # too small to be worth replaying
    return {
        "right": right,
        "exactBlur": exercise.EXACT_BLUR if question.kind == "value" else 1,
        "byPlaces": [
            *(_joined(rounding.ranges(question, way)) for way in _PLACES[:-1]),
            [[right - fine, right + fine]],
        ],
        "figuresFromPlace": (MOST_PLACES + 1) * is_small,
        "byFigures": _joined(rounding.ranges(question, figures)),
        "toFewestPlaces": str(rounding.rounded(question, Precision(FEWEST_PLACES))),
        "slips": list({(e[0], e[1]): e for e in map(entry, known)}.values()),
    }


def _joined(ranges: Iterable[tuple[float, float]]) -> list[list[float]]:
    joined: list[list[float]] = []
    for low, high in sorted(ranges):
        if joined and low <= joined[-1][1]:
            joined[-1][1] = max(joined[-1][1], high)
        else:
            joined.append([low, high])
    return joined
