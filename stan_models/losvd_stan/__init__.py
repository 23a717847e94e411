"""The Stan programs: one shared likelihood, and one short file per prior or disk model."""

from pathlib import Path

DIRECTORY = Path(__file__).parent
