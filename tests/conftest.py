import os

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
os.environ.setdefault("OMP_NUM_THREADS", "1")  # the tests already run side by side

import pytest
from hypothesis import HealthCheck, settings
from PIL import Image

from support import photo

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=40, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def vgg():
    from inpaint_gui.engine.downloads import VGG
    from inpaint_gui.engine.vgg import Vgg

    return Vgg(VGG.fetch())


@pytest.fixture
def photo_file(tmp_path):
    path = tmp_path / "coffee.png"
    Image.fromarray(photo(240, 320)).save(path)
    return path


@pytest.fixture(scope="session")
def photo_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("photos")
    (folder / "more").mkdir()
    for number in range(6):
        pixels = photo(200, 260, top=30 * number, left=50 * number)
        Image.fromarray(pixels).save(folder / ("more" if number % 2 else "") / f"{number}.jpg")
    return folder
