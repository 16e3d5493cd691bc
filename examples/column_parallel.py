"""A converted layer, split by output columns over the ranks of torch.distributed.

torchrun --standalone --nproc-per-node 3 examples/column_parallel.py
"""

import torch
import torch.distributed as dist
from torch import nn

import tilemul.torch


class ColumnParallel(nn.Module):
    """Holds this rank's share of a layer's outputs, and gathers everyone's."""

    def __init__(self, whole: nn.Linear) -> None:
        super().__init__()
        rank, ranks = dist.get_rank(), dist.get_world_size()
        self.widths = [len(share) for share in whole.bias.tensor_split(ranks)]
        self.share = nn.Linear(whole.in_features, self.widths[rank])
        self.share.load_state_dict(
            {name: tensor.tensor_split(ranks)[rank] for name, tensor in whole.state_dict().items()}
        )

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        # gloo gathers only equal sizes.
        mine = self.share(x)
        padded = nn.functional.pad(mine, (0, max(self.widths) - mine.shape[-1]))
        shares = [torch.empty_like(padded) for _ in self.widths]
        dist.all_gather(shares, padded)
        return torch.cat([s[..., :w] for s, w in zip(shares, self.widths, strict=True)], dim=-1)


@torch.no_grad()
def matches_one_process(weights: str | None, precision: str) -> bool:
    torch.manual_seed(0)
    whole, x = nn.Linear(1000, 701), torch.randn(9, 1000)
    parallel = ColumnParallel(whole)
    for model in (whole, parallel):
        tilemul.torch.convert(model, weights, precision=precision, progress=False)
    return torch.equal(parallel(x), whole(x))


def main() -> None:
    dist.init_process_group("gloo")
    cases = [(None, "full"), ("bf16", "full"), ("int8", "full"), ("int4", "int8")]
    same = all([matches_one_process(*case) for case in cases])  # noqa: C419 (every rank runs all)
    verdict = "the same bits as" if same else "DIFFERENT BITS from"
    print(f"rank {dist.get_rank()} of {dist.get_world_size()}: {verdict} one process\n", end="")
    dist.destroy_process_group()
    raise SystemExit(0 if same else 1)


if __name__ == "__main__":
    main()
