from operator import mul

import pytest
from blocks import check_function, signed_block

from prizma.fixed_point.formats import Format
from prizma.rtl.lib.multiplier import MULTIPLY_LATENCY, Multiplier
from prizma.rtl.vendor.primitives import PORTABLE, Primitives

KINDS = {"inferred": (PORTABLE, False), "logic": (PORTABLE, True), "blocks": (Primitives(8, signed_block, 100), False)}


@pytest.mark.parametrize(("primitives", "in_logic"), KINDS.values(), ids=KINDS)
@pytest.mark.parametrize(("left", "right"), [(4, 5), (8, 9), (24, 15)])
def test_every_kind_gives_the_product(primitives, in_logic, left, right):
    multiply = Multiplier(primitives, left, right, in_logic)
    check_function(lambda m, _, *pair: multiply(m, *pair), mul, Format(left), Format(right), latency=MULTIPLY_LATENCY)
