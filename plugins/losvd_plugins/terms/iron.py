"""The stronger optical lines of Fe II in active nuclei."""

from losvd import EmissionLine

# By Moore's multiplet numbers: air angstroms, and a rough strength. Each flux is fitted, and these
# only centre its prior.
_MULTIPLETS = {
    27: {4173.46: 0.4, 4233.17: 0.6, 4303.18: 0.3, 4351.77: 0.4, 4385.39: 0.3, 4416.83: 0.4},
    28: {4122.67: 0.15, 4178.86: 0.4, 4258.16: 0.15, 4296.57: 0.3, 4369.41: 0.1},
    37: {4472.93: 0.2, 4490.5: 0.4, 4515.34: 0.4, 4555.89: 0.5, 4629.34: 0.6, 4666.76: 0.2},
    38: {4508.29: 0.4, 4521.9: 0.8, 4549.47: 0.8, 4576.34: 0.2, 4583.84: 1.0, 4620.52: 0.2},
    42: {4923.93: 0.8, 5018.44: 0.9, 5169.03: 0.8},
    43: {4731.45: 0.15},
    48: {5264.81: 0.2, 5337.73: 0.15, 5362.87: 0.35, 5414.07: 0.1},
    49: {5197.58: 0.6, 5234.63: 0.6, 5276.00: 0.7, 5316.62: 0.9, 5425.26: 0.2},
    55: {5534.85: 0.3},
    74: {6148.5: 0.15, 6238.39: 0.12, 6247.56: 0.2, 6416.92: 0.1, 6456.38: 0.2},
}
_STRONGEST = 0.3  # relative to broad H-alpha, in nuclei where Fe II is detected

IRON_LINES = tuple(
    EmissionLine(f"FeII{at:.0f}", (at,), typical=_STRONGEST * strength)
    for multiplet in _MULTIPLETS.values()
    for at, strength in multiplet.items()
)
