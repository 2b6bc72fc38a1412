"""What ordinary scripts do. libraries.pt is from the official 2.6.0 for Windows."""

import os
import subprocess
import sys
from pathlib import Path

import _libraries
import pytest
import torch

pytestmark = pytest.mark.skipif(
    os.environ["WINWHEELS_SMOKE_VERSION"] != "2.6.0",
    reason="only 2.6.0 has torch.distributed, which transformers imports",
)

ALL_REDUCE = """\
import sys, torch, torch.distributed as group
rank = int(sys.argv[1])
group.init_process_group("gloo", store=group.FileStore(sys.argv[2], 2), rank=rank, world_size=2)
group.all_reduce(total := torch.full((1000,), rank + 1.0))
print(total.unique().tolist())
group.destroy_process_group()
"""


def distance(name):
    theirs = torch.load(Path(__file__).with_name("libraries.pt"))[name]
    return float((getattr(_libraries, name)() - theirs).norm() / theirs.norm())


@pytest.mark.parametrize("model", ["bert", "resnet"])
def test_a_model_agrees_with_official_torch(model):
    assert distance(model) < 1e-4


def test_quantize_dynamic_needs_no_set_up():
    assert distance("dynamically_quantized_bert") < 0.03  # each engine rounds in its own way


def test_two_processes_add_their_tensors_with_gloo(tmp_path):
    commands = [[sys.executable, "-c", ALL_REDUCE, rank, tmp_path / "store"] for rank in "01"]
    ranks = [subprocess.Popen(one, stdout=subprocess.PIPE, text=True) for one in commands]
    assert [rank.communicate()[0].strip() for rank in ranks] == ["[3.0]", "[3.0]"]
