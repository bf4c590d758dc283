"""Chromium, driven by Playwright."""

import shutil
from contextlib import closing, contextmanager

from playwright.sync_api import sync_playwright

# Or it calls home at every start.
_FLAGS = "gpu quic background-networking component-update sync"


def find_chromium():
    return next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)


@contextmanager
def launched(path):
    flags = ["--no-first-run", *(f"--disable-{flag}" for flag in _FLAGS.split())]
    with (
        sync_playwright() as driver,
        closing(driver.chromium.launch(executable_path=path, args=flags)) as browser,
    ):
        yield browser
