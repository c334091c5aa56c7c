"""Arrays that mean more than their memory are refused, and those that do not are pooled."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from support import WRITES_THROUGH_DLPACK

import poolc
import poolc.torch as P

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")  # PyTorch calls several kinds prototypes.

X = np.array([[[1, -9999, 3, 5]]], np.float32)
Y = np.array([[[1, 5]]], np.float32)
INDICES = np.array([[[0, 3]]])


def masked(values):
    return np.ma.masked_equal(values, -9999)


def masked_tensor(values):
    return torch.masked.masked_tensor(torch.tensor(values), torch.tensor(values != -9999))


def subclass(**members):
    return lambda values: values.view(type("Subclass", (np.ndarray,), members))


class Exporter:
    def __init__(self, values):
        self.values = values

    def __dlpack__(self, **options):
        return self.values.__dlpack__(**options)


class Converter(Exporter):
    def __array__(self):
        return self.values


class Forwarder:
    def __init__(self, values):
        self.__dlpack__ = values.__dlpack__


class NoConverter(Exporter):
    def __array__(self):
        raise TypeError("no implicit conversion")


class TensorWithMask(torch.Tensor):
    mask = torch.tensor(True)


class Computed(torch.Tensor):
    @classmethod
    def __torch_dispatch__(cls, func, types, args=(), kwargs=None):
        return NotImplemented


MASKED = {
    "np.ma": masked,
    "nothing masked": np.ma.array,
    "subclass": subclass(mask=np.True_),
    "subclass with a private mask": subclass(_mask=np.True_),
    "memoryview": lambda values: memoryview(masked(values)),
    "__array__": lambda values: Converter(masked(values)),
    "__dlpack__": lambda values: Forwarder(masked(values)),
    "MaskedTensor": masked_tensor,
    "tensor subclass": lambda values: torch.tensor(values).as_subclass(TensorWithMask),
}

PLACES = {
    "x": lambda wrap: poolc.avg_pool(wrap(X), kernel=2),
    "x of a Kernel": lambda wrap: poolc.Kernel({"op": "lp", "input": X.shape, "kernel": 2})(wrap(X)),
    "dy": lambda wrap: poolc.max_pool_backward(wrap(Y), X, kernel=2),
    "x of a gradient": lambda wrap: poolc.lp_pool_backward(Y, wrap(X), kernel=2),
    "indices": lambda wrap: poolc.max_unpool(Y, wrap(INDICES), input=X.shape, kernel=2),
    "out": lambda wrap: poolc.max_pool(X, kernel=2, out=wrap(Y.copy())),
    "out for indices": lambda wrap: poolc.max_pool(
        X, kernel=2, indices=True, out=(Y.copy(), wrap(INDICES.copy()))
    ),
}


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("kind", MASKED)
def test_a_mask_is_refused(kind, place):
    PLACES[place](np.asarray)  # A warm call checks too.
    with pytest.raises(ValueError, match="has a mask"):
        PLACES[place](MASKED[kind])


def test_a_list_of_masked_arrays_is_no_array():
    with pytest.raises(TypeError, match="a list is no array"):
        poolc.avg_pool(list(masked(X)), kernel=2)


def test_the_manuals_masked_mean():
    x = masked(X)
    valid = (~np.ma.getmaskarray(x)).astype(x.dtype)
    assert_allclose(poolc.avg_pool(x.filled(0), kernel=2) / poolc.avg_pool(valid, kernel=2), [[[1, 4]]])


NOT_DENSE = [
    (lambda x: masked_tensor(x.numpy()), "has a mask"),
    (lambda x: torch.quantize_per_tensor(x, 0.5, 3, torch.quint8), "quantised"),
    (torch.Tensor.to_sparse, "sparse_coo"),
    (lambda x: torch.nested.nested_tensor(list(x)), "nested"),
    (lambda x: torch.nested.nested_tensor(list(x), layout=torch.jagged), "nested"),
]


@pytest.mark.parametrize("place", ["x", "out"])
@pytest.mark.parametrize(
    ("change", "message"),
    [
        *NOT_DENSE,
        (lambda x: torch.complex(x, x).conj().imag, "negative bit"),
        (lambda x: torch._efficientzerotensor(x.shape), "no memory"),
        (lambda x: torch.Tensor._make_wrapper_subclass(Computed, x.shape), "computes its values"),
    ],
)
def test_a_tensor_that_is_not_its_memory_is_refused(change, message, place):
    with pytest.raises(ValueError, match=message):
        PLACES[place](lambda values: change(torch.tensor(values)))


@pytest.mark.parametrize("transform", [torch.func.vmap, torch.func.functionalize])
def test_a_tensor_inside_a_transform_is_refused(transform):
    with pytest.raises(ValueError, match=r"torch\.func"):
        transform(lambda x: poolc.max_pool(x, kernel=2))(torch.ones(1, 1, 1, 4))


@pytest.mark.parametrize(("change", "message"), NOT_DENSE)
def test_the_torch_functions_name_what_they_refuse(change, message):
    P.avg_pool1d(torch.tensor(X), 2)
    with pytest.raises(ValueError, match=message):
        P.avg_pool1d(change(torch.tensor(X)), 2)


@pytest.mark.parametrize(
    "wrap",
    [
        subclass(),
        subclass(mask=None),
        subclass(mask=lambda self, where: self),
        pytest.param(Converter, marks=WRITES_THROUGH_DLPACK),
        pytest.param(NoConverter, marks=WRITES_THROUGH_DLPACK),
        torch.from_numpy,
        lambda values: torch.nn.Parameter(torch.from_numpy(values), requires_grad=False),
        lambda values: torch.from_numpy(values).as_subclass(type("Subclass", (torch.Tensor,), {})),
    ],
)
def test_harmless_kinds_are_pooled(wrap):
    y = np.zeros_like(Y)
    out = wrap(y)
    assert poolc.max_pool(wrap(X), kernel=2, out=out) is out
    assert_array_equal(y, Y)


def test_memory_maps_are_pooled(tmp_path):
    X.tofile(tmp_path / "x")
    out = np.memmap(tmp_path / "y", Y.dtype, "w+", shape=Y.shape)
    poolc.max_pool(np.memmap(tmp_path / "x", X.dtype, "r", shape=X.shape), kernel=2, out=out).flush()
    assert (tmp_path / "y").read_bytes() == Y.tobytes()
