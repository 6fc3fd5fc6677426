"""A portrait to try things on."""

from importlib.metadata import distribution


def sample_portrait() -> str:
    """The public-domain photo of Grace Hopper that matplotlib ships, found without importing matplotlib."""
    return str(distribution("matplotlib").locate_file("matplotlib/mpl-data/sample_data/grace_hopper.jpg"))
