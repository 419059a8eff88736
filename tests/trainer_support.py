"""What several of the trainer's test files use."""

import torch

TINY = "--side 32 --widths 16 16 16 --encoder-blocks 0 0 1 --decoder-blocks 0 0 --batch-size 2"


def words(preset, data, out, options):
    return ["train", preset, "--data", str(data), "--out", str(out), "--device", "cpu", *options.split()]


def same(one, other):
    return one.keys() == other.keys() and all(torch.equal(one[name], other[name]) for name in one)
