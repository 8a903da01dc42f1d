import numpy as np
import onnx
import onnxruntime
import pytest
from onnxscript import ir

from tams.export.fidelity import compare
from tams.export.int8 import quantise

RNG = np.random.default_rng(0)
WEIGHTS = RNG.normal(size=(64, 16)).astype(np.float32) * np.logspace(-3, 1, 16, dtype=np.float32)
TOKENS = RNG.normal(size=(6, 64)).astype(np.float32)


@pytest.fixture(scope="module")
def layer():
    proto = onnx.parser.parse_model("""
        <ir_version: 10, opset_import: ["": 20]>
        layer (float[n, 64] x) => (float[n, 16] y) { [product] y = MatMul(x, w) }
    """)
    proto.graph.initializer.append(onnx.numpy_helper.from_array(WEIGHTS, "w"))
    model = ir.from_proto(proto)
    quantise(model)
    return ir.to_proto(model)


def multiply(layer, tokens):
    return onnxruntime.InferenceSession(layer.SerializeToString()).run(None, {"x": tokens})[0]


def test_every_column_keeps_its_precision(layer):
    exact = TOKENS @ WEIGHTS
    assert (np.linalg.norm(multiply(layer, TOKENS) - exact, axis=0) < 0.04 * np.linalg.norm(exact, axis=0)).all()


def test_huge_and_empty_tokens_leave_the_others_alone(layer):
    mixed = multiply(layer, np.concatenate([TOKENS, 1e4 * TOKENS[:1], 0 * TOKENS[:1]]))
    np.testing.assert_array_equal(mixed[:6], multiply(layer, TOKENS))
    np.testing.assert_array_equal(mixed[-1], 0)


def test_weights_are_stored_once_and_cannot_overflow_a_cpu_without_vnni(layer):
    (weights,) = (onnx.numpy_helper.to_array(t) for t in layer.graph.initializer if len(t.dims) == 2)
    assert weights.dtype == np.int8
    assert 2 * 255 * int(np.abs(weights).max()) < 2**15


@pytest.mark.parametrize(
    ("original", "exported", "flaw"),
    [
        ([0.501, 0.499], [0.499, 0.501], None),
        ([0.52, 0.48], [0.49, 0.51], "it would lose about 4.0 points of accuracy"),
        ([0.9, 0.1], [0.7, 0.3], "its probabilities are off by 0.2 on average"),
        ([0.9, 0.1], [np.nan, np.nan], "its probabilities are not finite"),
    ],
)
def test_int8_may_swap_ties_and_float_may_not(original, exported, flaw):
    fidelity = compare(np.array([original]), np.array([exported]))
    assert fidelity.flaw(int8=True) == flaw
    assert fidelity.flaw(int8=False) is not None
