"""Calls that should fail or give notice quickly. Each case gives a call and the words to expect."""

import contextlib
import io
import time

import numpy

import autograd_lite as ag


class Noticed(BaseException):
    """Ends a call once its notice has appeared."""


def seconds_to_tell(call, words):
    """Time a call until its result, its error or a notice on stderr, which must have the words."""

    class Listener(io.StringIO):
        def write(self, text):
            if words and words in text:
                raise Noticed(text)

    start, message = time.perf_counter(), ""
    try:
        with contextlib.redirect_stderr(Listener()):
            call()
    except (Exception, Noticed) as error:
        message = "\n".join([str(error), *getattr(error, "__notes__", [])])
    assert words in message, message
    return time.perf_counter() - start


def nan_in_a_row():
    x = numpy.ones(500_000)
    x[400_000] = -1
    return lambda: ag.jit(ag.grad(lambda a, x: numpy.log(a * x).sum()))(2.0, x), "400"


def overflow_in_a_scan():
    def f(rate):
        return ag.scan(lambda x, _: (x + rate, ag.exp(x)), 0.0, length=5_000_000)[1].sum()

    return lambda: ag.jit(f)(1.5e-4), "Step 47318"


def all_pairs(compiled):
    f = ag.grad(lambda v: abs(v[:, None] - v).sum())
    f = ag.jit(f) if compiled else f
    return lambda: f(numpy.linspace(0, 1, 3000)), ""


def kalman_by_for():
    A, readings = numpy.array([[1, 0.1], [0, 1]]), numpy.sin(numpy.arange(2000) / 50)

    def f(noises):
        x, P, surprise = numpy.zeros(2), numpy.eye(2), 0.0
        for reading in readings:
            x, P = A @ x, A @ P @ A.T + noises[0] * numpy.eye(2)
            error, variance = reading - x[0], P[0, 0] + noises[1]
            gain = P[:, 0] / variance
            x, P = x + gain * error, P - numpy.outer(gain, P[0])
            surprise += numpy.log(variance) + error**2 / variance
        return surprise

    return lambda: ag.jit(ag.value_and_grad(f))(numpy.array([0.1, 0.5])), "scan"
