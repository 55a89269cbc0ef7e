"""Trains residue_network.npz on the folder that training_structures.py wrote. Needs the `train` extra.

The learning rate follows the clock. Run it again with the same checkpoint to resume.
"""

import argparse
import itertools
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from table_files import write_table
from torch.nn import functional
from training_examples import UNKNOWN, Examples, common_steps, endless_examples
from training_structures import Structure, read_prepared

from cryomend.library.residue_network import INPUT_COUNT, NORM_EPSILON, OUTPUT_COUNTS, STEP_COUNT, sample_points

_WIDTH, _BLOCKS = 384, 5
_BATCH, _POOL = 1024, 65536  # frames: a pool mixes those of some sixty maps
_BATCHES_PER_STEP = 4
_MATRIX_RATE, _OTHER_RATE, _WEIGHT_DECAY = 2e-3, 2e-3, 0.1
_WARM_UP_STEPS, _COOLING_SHARE = 60, 0.7
_LOSS_WEIGHTS = {"correctness": 1.0, "offsets": 1.5, "restype": 1.0, "steps": 0.4}
_VALIDATION_MAPS = 60
_REPORTS = 20

Batch = list[torch.Tensor]


class Network(torch.nn.Module):
    """The twin of `residue_network._forward`."""

    def __init__(self) -> None:
        super().__init__()
        self.first = torch.nn.Linear(INPUT_COUNT, _WIDTH)
        self.up = torch.nn.ModuleList(torch.nn.Linear(_WIDTH, 2 * _WIDTH) for _ in range(_BLOCKS))
        self.down = torch.nn.ModuleList(torch.nn.Linear(_WIDTH, _WIDTH, bias=False) for _ in range(_BLOCKS))
        self.last = torch.nn.Linear(_WIDTH, sum(OUTPUT_COUNTS))
        torch.nn.init.zeros_(self.last.weight)
        # Near points say most, so they start louder.
        loudness = 0.3 + 2 * np.exp(-(sample_points() ** 2).sum(0) / (2 * 4.0**2))
        self.loudness = torch.tensor([*loudness, 12.0], dtype=torch.float32)

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        with torch.autocast("cpu", torch.bfloat16, enabled=inputs.dtype == torch.bfloat16):
            state = functional.linear(inputs, self.first.weight * self.loudness, self.first.bias).float()
            for up, down in zip(self.up, self.down, strict=True):
                gate, value = up(functional.rms_norm(state, (_WIDTH,), eps=NORM_EPSILON)).chunk(2, 1)
                state = state + down(functional.silu(gate) * value)
            return self.last(functional.rms_norm(state, (_WIDTH,), eps=NORM_EPSILON)).float()

    def arrays(self) -> dict[str, np.ndarray]:
        tensors = {
            "first": self.first.weight * self.loudness,
            "first_bias": self.first.bias,
            "up": torch.stack([layer.weight for layer in self.up]),
            "up_bias": torch.stack([layer.bias for layer in self.up]),
            "down": torch.stack([layer.weight for layer in self.down]),
            "last": self.last.weight,
            "last_bias": self.last.bias,
        }
        return {name: tensor.detach().half().numpy() for name, tensor in tensors.items()}


def losses(network: Network, batch: Batch) -> torch.Tensor:
    """Those of `_LOSS_WEIGHTS`, and then the share of types that are right."""
    inputs, correct, true_offsets, known, restype, steps = batch
    correctness, offsets, restypes, step_logits = network(inputs).split(OUTPUT_COUNTS, 1)
    misses = (((offsets.reshape(-1, 4, 3) - true_offsets) ** 2).sum(2) + 0.01).sqrt()
    return torch.stack(
        [
            functional.binary_cross_entropy_with_logits(correctness, correct),
            (misses * known).sum() / known.sum(),
            functional.cross_entropy(restypes, restype, ignore_index=UNKNOWN),
            functional.cross_entropy(step_logits.reshape(-1, STEP_COUNT), steps.ravel(), ignore_index=UNKNOWN),
            (restypes.argmax(1) == restype).sum() / (restype != UNKNOWN).sum(),
        ]
    )


def as_batch(examples: Examples, precision: torch.dtype) -> Batch:
    inputs, *answers = map(torch.from_numpy, examples)
    return [inputs.to(precision), *answers]


def batches(maps: Iterator[Examples], precision: torch.dtype) -> Iterator[Batch]:
    """Each frame is used once: new maps take the places in the pool that a batch has left."""
    waiting = as_batch(next(maps), precision)
    pool = [torch.empty((_POOL, *field.shape[1:]), dtype=field.dtype) for field in waiting]
    free = torch.arange(_POOL)
    while True:
        while len(free):
            count = min(len(free), len(waiting[0]))
            for field, new in zip(pool, waiting, strict=True):
                field.index_copy_(0, free[:count], new[:count])
            free, waiting = free[count:], [field[count:] for field in waiting]
            if not len(waiting[0]):
                waiting = as_batch(next(maps), precision)
        free = torch.randperm(_POOL)[:_BATCH]
        yield [field.index_select(0, free) for field in pool]


def optimisers_of(network: Network) -> list[torch.optim.Optimizer]:
    matrices = [layer.weight for layer in (network.first, *network.up, *network.down)]
    others = [network.last.weight, *(layer.bias for layer in (network.first, *network.up, network.last))]
    return [
        torch.optim.Muon(matrices, _MATRIX_RATE, _WEIGHT_DECAY, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW(others, _OTHER_RATE, (0.9, 0.98), weight_decay=0.01, fused=True),
    ]


def restype_prior(structures: list[Structure]) -> np.ndarray:
    counts = sum(np.bincount(one.restype + 1, one.novelty, 21)[1:] for one in structures)
    return np.log(counts / np.sum(counts))


def described(values: torch.Tensor) -> str:
    return " ".join(f"{name} {value:.3f}" for name, value in zip([*_LOSS_WEIGHTS, "typed"], values, strict=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prepared", type=Path)
    parser.add_argument("checkpoint", type=Path)
    parser.add_argument("--minutes", type=float, default=100, help="in all, over every resumption")
    parser.add_argument("--float32", action="store_true", help="quicker on a processor without bfloat16")
    arguments = parser.parse_args()
    precision = torch.float32 if arguments.float32 else torch.bfloat16
    torch.set_num_threads(1)
    torch.manual_seed(0)
    training, packed, validation = (
        read_prepared(arguments.prepared / use) for use in ("training", "packed", "validation")
    )
    steps = common_steps(training, np.random.default_rng(0))
    network = Network()
    optimisers = optimisers_of(network)
    stateful: list[Network | torch.optim.Optimizer] = [network, *optimisers]
    step, spent, allowed = 0, 0.0, 60 * arguments.minutes
    if arguments.checkpoint.exists():
        step, spent, states = torch.load(arguments.checkpoint)
        for part, state in zip(stateful, states, strict=True):
            part.load_state_dict(state)

    @torch.no_grad()
    def forward(inputs: np.ndarray) -> np.ndarray:
        return network(torch.from_numpy(inputs).to(precision)).numpy()

    held_out = itertools.islice(
        endless_examples(validation, steps, np.random.default_rng(0), forward), _VALIDATION_MAPS
    )
    checks = [as_batch(examples, torch.float32) for examples in held_out]
    rng = np.random.default_rng([1, step])
    sources = [
        endless_examples(structures, steps, rng, forward) for structures in (training, packed, packed, training, packed)
    ]
    stream = batches(map(next, itertools.cycle(sources)), precision)
    loss_weights = torch.tensor([*_LOSS_WEIGHTS.values(), 0]) / _BATCHES_PER_STEP
    while spent < allowed:
        started, until, recent = time.monotonic() - spent, min(spent + allowed / _REPORTS, allowed), []
        while (spent := time.monotonic() - started) < until:
            step += 1
            share = min(step / _WARM_UP_STEPS, 1, (1 - spent / allowed) / _COOLING_SHARE)
            network.zero_grad()
            for batch in itertools.islice(stream, _BATCHES_PER_STEP):
                values = losses(network, batch)
                (values @ loss_weights).backward()
                recent.append(values.detach())
            torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0, error_if_nonfinite=True)
            for optimiser, rate in zip(optimisers, (_MATRIX_RATE, _OTHER_RATE), strict=True):
                optimiser.param_groups[0]["lr"] = rate * share
                optimiser.step()
        with torch.no_grad():
            checked = torch.stack([losses(network, batch) for batch in checks]).mean(0)
        print(f"{spent / 60:.1f} min, step {step}. Training: {described(torch.stack(recent).mean(0))}.", end=" ")
        print(f"Validation: {described(checked)}", flush=True)
        unfinished = arguments.checkpoint.with_suffix(".part")
        torch.save((step, spent, [part.state_dict() for part in stateful]), unfinished)
        unfinished.replace(arguments.checkpoint)
    tables = {"step_torsions": steps.astype(np.float32), "restype_prior": restype_prior(training).astype(np.float32)}
    write_table("residue_network", **network.arrays(), **tables)


if __name__ == "__main__":
    main()
