import numpy as np
import pytest

from tools.replay.step import ExportedStep, VariableSpec, generate_values, project_updates


def test_compute_error_detects_error_in_variable_with_small_update(tmp_path):
    variables = [VariableSpec([5, 3], True, True), VariableSpec([5], False, False)]
    variables += [VariableSpec([2, 3], True, False), VariableSpec([2, 0], True, False)]
    initial_values, losses = generate_values(variables), np.array([7.0, 0.0])

    def compute_updates(small_offset):
        pairs = zip(initial_values, (1e4, 1, small_offset, 0), strict=True)
        return project_updates(initial_values, [value + offset for value, offset in pairs])

    expected_updates, path = np.concatenate(compute_updates(0.01)), tmp_path / "step.npz"
    ExportedStep("module", [np.arange(3)], 3, variables, losses, expected_updates).save(path)
    step = ExportedStep.load(path)
    assert (step.program, step.triple_count, step.variables) == ("module", 3, variables)
    np.testing.assert_array_equal(step.batch, [np.arange(3)])
    assert step.compute_error(losses, compute_updates(0.01)) == 0
    assert step.compute_error(losses, compute_updates(0.0125)) == pytest.approx(0.25, rel=1e-3)
    assert step.compute_error(losses * 1.5, compute_updates(0.01)) == pytest.approx(0.5)
