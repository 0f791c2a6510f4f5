"""Which work goes to a CUDA device."""

import pytest

from samples import python


@pytest.mark.parametrize(("first", "expected"), [("", "None"), ("import torch", "cuda")])
def test_a_short_job_is_not_worth_importing_torch_for(first, expected):
    program = f"""
{first}
from recfw.runtime import devices
devices._gpu = lambda: "cuda"
print(*map(devices.gpu_for, (1e9, 6_000**3, 1e13)))
"""
    assert python(program).split() == ["None", expected, "cuda"]
