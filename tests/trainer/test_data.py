import shutil
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from inpaint_trainer.data import Sample, Samples
from inpaint_trainer.masks import mask_makers, random_cover
from inpaint_trainer.photos import find_photos, hold_out
from inpaint_trainer.presets import PRESETS
from inpaint_trainer.workers import load_batches
from support import disc


@given(st.integers(0, 10**9), st.sampled_from(list(PRESETS)), st.sampled_from([32, 64, 256]))
def test_a_sample_depends_only_on_the_seed_and_its_index(photo_folder, index, name, side):
    photos, preset = find_photos(photo_folder, 350), PRESETS[name]
    used = Samples(photos, preset, side)
    assert not torch.equal(used[index + 1], used[index])
    crop, hole, unknown = Sample.unpacked(used[index])
    assert torch.equal(used[index], Samples(photos, preset, side)[index])
    assert not torch.equal(Samples(photos, replace(preset, seed=1), side)[index], used[index])
    assert crop.shape == (3, side, side) and 0 <= crop.min() <= crop.max() <= 1
    assert hole.any() and not unknown.all() and (unknown >= hole).all()


def test_the_papers_masks_are_as_published(photo_folder):
    photos = find_photos(photo_folder, 350)
    assert Samples(photos, PRESETS["ce-paper"], 128).batch([0]).hole[0, 0, 36:92, 36:92].sum() == 56 * 56
    holes = Samples(photos, PRESETS["shiftnet-paper"], 256).batch(range(12)).hole
    assert 120 * 120 in {hole.sum().item() for hole in holes} and len({hole.sum().item() for hole in holes}) > 2
    assert all(0.2 <= random_cover(np.random.default_rng(seed), 256).mean() <= 0.3 for seed in range(20))


def test_masks_can_come_from_a_folder(photo_folder, tmp_path):
    Image.fromarray(disc((900, 1200), 100, 1000, 60)).save(tmp_path / "round.png")
    preset = replace(PRESETS["ce"], masks=(str(tmp_path),), border_share=0.0)
    hole = Samples(find_photos(photo_folder, 350), preset, 64).batch([0]).hole[0, 0].numpy() > 0
    assert (hole != disc(hole.shape, 31.5, 31.5, 18.2)).mean() < 0.02


def test_mask_makers_accepts_mostly_white_mask_file(tmp_path):
    Image.fromarray(~disc((100, 100), 50, 50, 20)).save(tmp_path / "surroundings.png")
    (draw_mask,) = mask_makers([str(tmp_path)], 0.5)
    mask = draw_mask(np.random.default_rng(0), 64)
    assert mask[32, 20] and not mask[32, 32]


def test_unreadable_files_are_named_and_skipped(photo_folder, tmp_path, capsys):
    folder = Path(shutil.copytree(photo_folder, tmp_path / "photos"))
    (folder / "more" / "cut.JPG").write_bytes((folder / "0.jpg").read_bytes()[:2000])
    (folder / "._0.jpg").write_text("a resource fork")
    Image.new("LA", (3, 5)).save(folder / "tiny.png")
    photos = find_photos(folder, 350)
    assert len(photos) == 7
    (line,) = capsys.readouterr().out.splitlines()
    assert "cut.JPG is cut short" in line
    assert Samples(photos.select_paths([folder / "tiny.png"]), PRESETS["ce"].plain(), 64).batch([0]).crop.min() == 1, (
        "transparency shows white"
    )


def test_find_photos_decodes_once_for_all_workers(photo_folder, tmp_path):
    directory = Path(shutil.copytree(photo_folder, tmp_path / "photos"))
    samples = Samples(find_photos(directory, 350), PRESETS["ce-paper"], 32)
    shutil.rmtree(directory)
    index_batches = [range(6), range(6, 12)]
    for packed, indices in zip(load_batches(samples, index_batches, 2), index_batches, strict=True):
        assert torch.equal(packed, torch.stack([samples[index] for index in indices]))


@pytest.mark.parametrize(("free_bytes", "expected_mapped_count"), [(0, 0), (700_000, 2)])
def test_find_photos_decodes_on_demand_past_the_free_space(
    photo_folder, monkeypatch, free_bytes, expected_mapped_count
):
    expected = find_photos(photo_folder, 350)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=free_bytes))
    photos = find_photos(photo_folder, 350)
    assert sum(record.offset is not None for record in photos.records) == expected_mapped_count
    assert all(photos.get_image(index) == expected.get_image(index) for index in range(6))


def test_a_tenth_is_held_out_by_name():
    paths = [Path(f"IMG_{number}.jpg") for number in range(2000)]
    kept, held = hold_out(paths, Path())
    assert len(held) == pytest.approx(200, abs=40) and sorted(kept + held) == sorted(paths)
    assert hold_out(paths[:500], Path())[1] == sorted(set(held) & set(paths[:500]))
    assert [len(part) for part in hold_out(paths[:2], Path())] == [1, 1]
