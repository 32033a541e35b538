import pytest
from blocks import check_function

from prizma.fixed_point.formats import Format, ceil_log2
from prizma.golden_model.input.compression import compress
from prizma.rtl.input.compression import Compression


@pytest.mark.parametrize(
    ("word", "floors"),
    [
        (Format(6), [1, 5, 5, 900]),
        (Format(7, signed=False), [3, 3]),
        (Format(33, signed=False), [70_000, 70_000, 70_000, 2_500_000]),
        (Format(44), [7 * 2**place + place for place in range(32)]),
    ],
)
def test_sums_become_octaves_above_their_floors(word, floors):
    check_function(
        lambda m, parts, total, index: Compression(parts, floors)(m, total, index),
        lambda total, index: compress(total, floors[index]),
        word,
        Format(ceil_log2(len(floors)), signed=False),
        latency=Compression.latency,
    )
