"""A step has static shapes and never waits for the device."""

import pytest
import torch
from jobs import RECIPES, make_trainer
from torch._dynamo.testing import CompileCounterWithBackend
from torch.overrides import TorchFunctionMode
from torch.testing import assert_close
from torch.utils._python_dispatch import TorchDispatchMode

from tams.training.teacher import Neighbourhood


def trainer_for(recipe):
    settings, neighbourhood = RECIPES[recipe], None
    if neighbours := settings.get("neighbours"):
        features = torch.randn(12, 32, generator=torch.Generator().manual_seed(0))
        neighbourhood = Neighbourhood(features, features[:, :3].softmax(1), torch.ones(3) / 3, neighbours)
    return make_trainer(neighbourhood=neighbourhood, **settings)


@pytest.mark.parametrize("recipe", RECIPES)
def test_the_objective_compiles_once_as_one_graph(recipe):
    torch._dynamo.reset()
    eager, compiled = trainer_for(recipe), trainer_for(recipe)
    backend = CompileCounterWithBackend("aot_eager")
    compiled.forward = torch.compile(compiled.objective, backend=backend, fullgraph=True)
    assert_close(list(compiled.run()), list(eager.run()), rtol=1e-4, atol=1e-5)
    assert backend.frame_count == 1


class Operations(TorchDispatchMode):
    """Notes operations whose result or shape the host has to wait for."""

    def __init__(self):
        super().__init__()
        self.count, self.waits = 0, []

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        self.count += 1
        waits = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape} & set(operation.tags)
        if operation is torch.ops.aten.index.Tensor:
            waits = any(index is not None and index.dtype == torch.bool for index in args[1])
        if waits:
            self.waits.append(str(operation))
        return operation(*args, **(kwargs or {}))


class NoCopiesToHost(TorchFunctionMode):
    def __torch_function__(self, function, types, args=(), kwargs=None):
        assert getattr(function, "__name__", "") not in ("tolist", "numpy", "cpu", "__array__")
        return function(*args, **(kwargs or {}))


@pytest.mark.parametrize("recipe", RECIPES)
def test_a_step_never_reads_a_value_on_the_host(recipe):
    trainer = trainer_for(recipe)
    with Operations() as operations, NoCopiesToHost():
        list(trainer.run(until=2))
    assert operations.count > 100
    assert operations.waits == []
