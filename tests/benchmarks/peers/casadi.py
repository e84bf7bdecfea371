import types

import casadi

from .. import work
from ..work import Entry

FUNCTIONS = types.SimpleNamespace(sin=casadi.sin, relu=lambda x: casadi.fmax(x, 0))


def _compiled(f, point):
    x = casadi.SX.sym("x", len(point))
    out = f(*casadi.vertsplit(x), FUNCTIONS)
    function = casadi.Function("f", [x], [casadi.vertcat(out, casadi.gradient(out, x))])
    argument = casadi.DM(point)
    return Entry(lambda: function(argument), function(argument).elements())


def expression():
    return _compiled(work.expression, work.POINT)


def swing():
    return _compiled(work.swing, work.SWING)


def ode_by_for():
    return _compiled(lambda *rates: work.predators_by_for(*rates[:-1]), work.ODE_POINT)
