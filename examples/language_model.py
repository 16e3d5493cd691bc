"""Runs a Hugging Face language model, stock and converted, and prints speed, memory and perplexity.

python examples/language_model.py [MODEL] [--variants stock-f32 bf16 int4 ...]
"""

import argparse
import ctypes
import multiprocessing
import os
import signal
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from multiprocessing.connection import Connection
from pathlib import Path
from pydoc_data.topics import topics
from typing import Any

MODELS = ("HuggingFaceTB/SmolLM2-135M-Instruct", "openai-community/gpt2")
# The type that the model is loaded in, and the arguments of `convert`.
VARIANTS: dict[str, tuple[str, dict[str, Any] | None]] = {
    "stock-f32": ("float32", None),
    "stock-bf16": ("bfloat16", None),
    "f32": ("float32", {}),
    "bf16": ("float32", {"weights": "bf16"}),
    "all-bf16": ("bfloat16", {}),
    "e4m3": ("float32", {"weights": "e4m3"}),
    "int8": ("float32", {"weights": "int8"}),
    "int8-fast": ("float32", {"weights": "int8", "precision": "int8", "group_size": 64}),
    "int4": ("float32", {"weights": "int4"}),
    "int4-fast": ("float32", {"weights": "int4", "precision": "int8"}),
}
# English that comes with Python.
TEXT = " ".join(" ".join(topics[name] for name in ("objects", "execmodel", "types")).split())


def resident_megabytes() -> float:
    """What the process holds, leaving out files that it has only mapped."""
    ctypes.CDLL(None).malloc_trim(0)
    fields = dict(line.split(":") for line in Path("/proc/self/status").read_text().splitlines())
    return int(fields["RssAnon"].split()[0]) * 1024 / 1e6


class Stopwatch:
    """A streamer. `generate` hands it the prompt, and then each new token."""

    def __init__(self) -> None:
        self.times: list[float] = []

    def put(self, tokens: object) -> None:
        self.times.append(time.perf_counter())

    def end(self) -> None:
        pass


def serve(name: str, variant: str, arguments: argparse.Namespace, parent: Connection) -> None:
    """Loads one variant, reports on it, and then times a round whenever it is asked."""
    import torch
    import transformers

    import tilemul.torch

    torch.set_grad_enabled(False)
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    tokens = tokenizer(TEXT, return_tensors="pt").input_ids
    dtype, conversion = VARIANTS[variant]
    before = resident_megabytes()
    model: Any = transformers.AutoModelForCausalLM.from_pretrained(
        name, dtype=getattr(torch, dtype)
    )
    for parameter in model.parameters():
        # Weights that are still mapped from the checkpoint would escape the count of memory.
        parameter.data = parameter.data.clone()
    if conversion is not None:
        tilemul.torch.convert(model, **conversion, progress=False)
    memory = resident_megabytes() - before

    sample = tokens[:, : arguments.perplexity_tokens]
    perplexity = model(sample, labels=sample).loss.exp().item()
    parent.send((memory, perplexity))

    prompt, count = tokens[:, : arguments.prompt_tokens], arguments.new_tokens
    while parent.recv():
        clock = Stopwatch()
        # The first new token ends the prompt's pass, so one more is needed.
        limits = {"min_new_tokens": count + 1, "max_new_tokens": count + 1}
        text = model.generate(prompt, do_sample=False, streamer=clock, **limits)
        start, first, *_, last = clock.times
        parent.send((prompt.shape[1] / (first - start), count / (last - first), text[0].tolist()))


@dataclass
class Runner:
    """A variant in its own process, which is stopped while others are timed: idle pools spin."""

    process: multiprocessing.process.BaseProcess
    pipe: Connection
    memory: float
    perplexity: float
    prompt: list[float] = field(default_factory=list)
    generation: list[float] = field(default_factory=list)
    greedy: list[int] = field(default_factory=list)

    @classmethod
    def start(cls, name: str, variant: str, arguments: argparse.Namespace) -> "Runner":
        context = multiprocessing.get_context("spawn")
        pipe, theirs = context.Pipe()
        process = context.Process(
            target=serve, args=(name, variant, arguments, theirs), daemon=True
        )
        process.start()
        theirs.close()
        runner = cls(process, pipe, *pipe.recv())
        runner.time_round()
        runner.prompt.clear()
        runner.generation.clear()
        return runner

    def time_round(self) -> None:
        assert self.process.pid is not None
        os.kill(self.process.pid, signal.SIGCONT)
        self.pipe.send(True)
        prompt, generation, self.greedy = self.pipe.recv()
        os.kill(self.process.pid, signal.SIGSTOP)
        self.prompt.append(prompt)
        self.generation.append(generation)


def first_available(names: tuple[str, ...]) -> str:
    from huggingface_hub import hf_hub_download

    for name in names[:-1]:
        try:
            hf_hub_download(name, "config.json")
        except Exception as error:
            print(f"{name} is not available ({type(error).__name__}); trying the next")
        else:
            return name
    return names[-1]


def print_table(runners: dict[str, Runner]) -> None:
    def times(ours: Runner, stock: str, rates: Callable[[Runner], list[float]]) -> str:
        if stock not in runners:
            return "-"
        ratios = [a / b for a, b in zip(rates(ours), rates(runners[stock]), strict=True)]
        return f"{statistics.median(ratios):.2f}"

    print(
        "| Variant | Prompt tokens/s | × stock f32 | × stock bf16 | Generated tokens/s "
        "| × stock f32 | Memory, MB | Perplexity | Greedy text as stock f32 |"
    )
    print("| --- " * 9 + "|")
    for variant, runner in runners.items():
        stock = runners.get("stock-f32")
        cells = [
            variant,
            f"{statistics.median(runner.prompt):.0f}",
            times(runner, "stock-f32", lambda each: each.prompt),
            times(runner, "stock-bf16", lambda each: each.prompt),
            f"{statistics.median(runner.generation):.1f}",
            times(runner, "stock-f32", lambda each: each.generation),
            f"{runner.memory:.0f}",
            f"{runner.perplexity:.2f}",
            "-" if stock is None else "yes" if runner.greedy == stock.greedy else "no",
        ]
        print("|", " | ".join(cells), "|")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", nargs="?", help=f"a name or a folder; by default {MODELS[0]}")
    usual = ["stock-f32", "stock-bf16", "f32", "bf16", "int8", "int4"]
    parser.add_argument("--variants", nargs="+", choices=VARIANTS, default=usual)
    parser.add_argument("--prompt-tokens", type=int, default=128)
    parser.add_argument("--new-tokens", type=int, default=32)
    parser.add_argument("--perplexity-tokens", type=int, default=512)
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    for option, count in vars(arguments).items():
        if isinstance(count, int) and count < 1:
            parser.error(f"--{option.replace('_', '-')} is {count}; use 1 or more")
    name = arguments.model or first_available(MODELS)
    print(
        f"{name}: a prompt of {arguments.prompt_tokens} tokens, then {arguments.new_tokens} more\n"
    )

    runners = {}
    try:
        for variant in dict.fromkeys(arguments.variants):
            runners[variant] = Runner.start(name, variant, arguments)
        # Taking turns spreads a noisy machine's slow moments over all of them.
        for _ in range(arguments.rounds):
            for runner in runners.values():
                runner.time_round()
    except EOFError:
        raise SystemExit("a variant failed; its error is above") from None
    finally:
        for runner in runners.values():
            runner.process.kill()
    print_table(runners)


if __name__ == "__main__":
    main()
