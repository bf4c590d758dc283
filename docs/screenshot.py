"""Makes dashboard.png from the running demo: an alert on a desktop, and all models on a phone."""

import io
import re
import subprocess
import sys
from pathlib import Path

from PIL import Image, ImageOps

from tests.support.browser import find_chromium, launched

HEIGHT, DESKTOP, PHONE, GAP = 830, 1100, 390, 16


def shoot(browser, url, width, theme):
    page = browser.new_page(viewport={"width": width, "height": HEIGHT}, color_scheme=theme)
    page.goto(url)
    return ImageOps.expand(Image.open(io.BytesIO(page.screenshot())), 1, "#c5cad3")


def read_until(demo, pattern):
    return next(found for line in demo.stdout if (found := re.search(pattern, line)))


def main():
    command = [sys.executable, "-u", "-m", "monitor", "demo", "--port", "0"]
    with (
        launched(find_chromium() or sys.exit("There is no Chromium on PATH")) as browser,
        subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as demo,
    ):
        try:
            read_until(demo, r"\[PAGE\] fraud")
            alert = read_until(demo, r"(http://\S+)/alerts/\d+")
            read_until(demo, "MCC  ")
            desktop = shoot(browser, alert[0], DESKTOP, "light")
            phone = shoot(browser, alert[1], PHONE, "dark")
        finally:
            demo.terminate()
    both = Image.new("RGB", (desktop.width + GAP + phone.width, desktop.height), "white")
    both.paste(desktop)
    both.paste(phone, (desktop.width + GAP, 0))
    both.quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=1).save(
        Path(__file__).with_name("dashboard.png"), optimize=True
    )


if __name__ == "__main__":
    main()
