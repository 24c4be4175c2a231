import pytest

from foldlight_passes.explain.stacks import own_frame, read_stack

TRACEBACK = """File "export.py", line 51, in forward
    result = self.model(
  File "<eval_with_key>.3", line 8, in forward
  File "/env/transformers/models/llama/modeling_llama.py", line 249, in forward
    q, k = rotate(q, k)
  File "/env/kernels/layer.py", line 856, in forward
    return func(*args, **kwargs)
  File "/env/transformers/activations.py", line 9, in forward
    return silu(input)
  File "torch/nn/modules/linear.py", line 125, in forward
    return F.linear(input)"""
TORCHSCRIPT = r"""C:\Python 3\torch\nn\functional.py(2210): embedding
C:\My Models\net.py(31): forward
C:\Python 3\torch\nn\modules\module.py(1501): _call_impl
<stdin>(1): <module>
"""


@pytest.mark.parametrize(
    ("text", "frames", "place"),
    [
        (TRACEBACK, 6, "modeling_llama.py:249 in forward"),
        (TORCHSCRIPT, 4, "net.py:31 in forward"),
        (
            TORCHSCRIPT + '\nSerialized   File "code/__torch__.py", line 9',
            4,
            "net.py:31 in forward",
        ),
        ('File "net.py", line 2, in forward\n    if x.size(0): y=x', 1, "net.py:2 in forward"),
        ('File "/env/torch/fx/check.py", line 2, in insert', 1, "check.py:2 in insert"),
    ],
)
def test_the_source_is_the_innermost_frame_of_the_models_own_code(text, frames, place):
    stack = read_stack(text)
    assert (len(stack), own_frame(stack).place) == (frames, place)


def test_plain_documentation_is_no_stack():
    assert read_stack("Adds the bias (see net.py).") == []
