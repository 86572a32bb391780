import os
import shutil
import signal

# Torch rounds differently with each number of threads, and runs in other processes are compared.
# NumPy reads this as it is imported. Its threads would spin, and slow any tests run beside these.
os.environ["OMP_NUM_THREADS"] = os.environ["MKL_NUM_THREADS"] = "1"

import footage
import pytest
from hypothesis import settings
from playwright.sync_api import sync_playwright

from lockon.runtime.model import Model

# A shell starts background jobs with signals ignored, which the commands under test would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)
if hasattr(signal, "SIGHUP"):
    signal.signal(signal.SIGHUP, signal.SIG_DFL)
settings.register_profile("quick", max_examples=60, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def model():
    return Model("swift", threads=1)


@pytest.fixture
def clip(tmp_path):
    return footage.write(tmp_path / "clip.mp4", footage.walk()[0])


@pytest.fixture(scope="module")
def browser():
    path = (
        shutil.which("chromium")
        or shutil.which("chromium-browser")
        or shutil.which("google-chrome")
    )
    if not path and not os.environ.get("CI"):
        pytest.skip("needs Chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-quic"])


@pytest.fixture
def page(browser):
    with browser.new_context(viewport={"width": 1366, "height": 768}) as context:
        page, errors = context.new_page(), []
        page.on("pageerror", lambda error: errors.append(error))
        yield page
        assert not errors
