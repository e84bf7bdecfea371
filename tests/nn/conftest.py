import functools

import pytest

from autograd_lite import nn


@pytest.fixture(params=[False, True], ids=["eager", "compiled"])
def fit(request):
    return functools.partial(nn.fit, compiled=request.param)
