"""What the finder's catalogue leaves in the power of mocks that have the real forest's strength.

Usage: python benchmarks/dla_effects.py
"""

import lyatoolkit as lya

effects = lya.dla_effects(lya.mock_survey(10_000, seed=106, forest="DESI", hcds="matched"))
print(effects)
for effect in effects.changes.group_by("effect").groups:
    print(f"{effect['effect'][0]:20}", ", ".join(f"{row['ratio']:+.1%} ± {row['error']:.1%}" for row in effect))
