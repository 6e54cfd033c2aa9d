"""Each card that we support must take the batch that we recommend for it."""

import subprocess
import sys
from pathlib import Path

TRAIN = Path(__file__).with_name("train.py")


def check(card: str, batch: int) -> None:
    command = ["tightfit", "run", "--device", card, "--", sys.executable, str(TRAIN), str(batch), "512"]
    ran = subprocess.run(command, capture_output=True, text=True, check=False)
    assert ran.returncode == 0, ran.stderr


def test_rtx_3060() -> None:
    check("rtx-3060", 16)


def test_rtx_4090() -> None:
    check("rtx-4090", 48)
