"""Run exported steps on JAX's first device, compare them with TensorFlow, and time them."""

import argparse
import re
import sys
import time
from pathlib import Path
from statistics import median

import jax
import numpy as np
from jax.extend.backend import get_compile_options

from kbtext.utils.process import prepare_process
from tools.replay.step import ExportedStep, generate_values, project_updates

# The rounding error of float32 is well below this, and that of TF32 is above it.
_TOLERANCE = 1e-4
# The host waits for the device at each branch, and at each iteration of a loop of unknown length.
_HOST_SYNC_PATTERN = re.compile(
    r" (while|conditional|infeed|outfeed|send|recv)\((?!.*known_trip_count)|(callback)"
)
_ROUND_COUNT, _STEPS_PER_ROUND = 5, 200


def replay_step(step: ExportedStep) -> tuple[float, float, set[str]]:
    """Return the relative error, the seconds per step, and the operations that need the host."""
    device = jax.devices()[0]
    program = device.client.compile_and_load(step.program, [device], get_compile_options(1, 1))
    initial_values = generate_values(step.variables)
    batch, variables = jax.device_put((step.batch, initial_values), device, may_alias=False)
    updated_indices = [index for index, value in enumerate(initial_values) if value.size]
    loss_count = len(step.expected_losses)

    def execute_step() -> list[jax.Array]:
        outputs = program.execute([*batch, *variables])
        for index, value in zip(updated_indices, outputs[loss_count:], strict=True):
            variables[index] = value
        return outputs[:loss_count]

    losses = np.array(execute_step())
    error = step.compute_error(losses, project_updates(initial_values, variables))
    step_seconds = []
    for _ in range(_ROUND_COUNT):
        start_time = time.perf_counter()
        for _ in range(_STEPS_PER_ROUND):
            execute_step()
        jax.block_until_ready(variables)
        step_seconds.append((time.perf_counter() - start_time) / _STEPS_PER_ROUND)
    matches = _HOST_SYNC_PATTERN.findall(program.hlo_modules()[0].to_string())
    return error, median(step_seconds), set(map("".join, matches))


def main() -> None:
    parser = argparse.ArgumentParser("python -m tools.replay.run", description=__doc__)
    parser.add_argument("steps", nargs="+", type=Path, help="Files from tools.replay.export.")
    paths = parser.parse_args().steps
    prepare_process()  # Sets the XLA flags that training uses.
    jax.config.update("jax_enable_x64", True)

    print(f"{jax.devices()[0].device_kind}, JAX {jax.__version__}\n")
    print("| step | triples | ms | error | host synchronization |\n| --- | --: | --: | --: | --- |")
    failed_names = []
    for path in paths:
        step = ExportedStep.load(path)
        error, seconds, host_operations = replay_step(step)
        cells = f"{step.triple_count} | {1000 * seconds:.2f} | {error:.0e}"
        print(f"| {path.stem} | {cells} | {', '.join(host_operations) or 'none'} |", flush=True)
        if host_operations or not error < _TOLERANCE:
            failed_names.append(path.stem)
    if failed_names:
        sys.exit(
            f"error of {_TOLERANCE:g} or more, or host synchronization: {', '.join(failed_names)}"
        )


if __name__ == "__main__":
    main()
