import pytest


@pytest.fixture
def path(tmp_path):
    """A FITS file for the test to write."""
    return tmp_path / "input.fits"
