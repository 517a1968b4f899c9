"""Tools for working on brokerconfig. None of this ships with the operator."""

from pathlib import Path

REPO = Path(__file__).resolve().parents[2]
