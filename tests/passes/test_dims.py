import pytest

from foldlight_passes.model.shapes.dims import atom, floor_divide

N = atom("symbol", "n")


@pytest.mark.parametrize(
    ("dim", "text"),
    [
        (floor_divide(N, 2), "n//2"),
        (2 * floor_divide(N, 2), "2*(n//2)"),
        (-floor_divide(N, 2), "-(n//2)"),
        (floor_divide(N + 1, 2), "(n+1)//2"),
    ],
)
def test_a_printed_size_reads_as_python_would_read_it(dim, text):
    assert str(dim) == text
