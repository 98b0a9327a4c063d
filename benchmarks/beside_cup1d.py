"""Does cup1d's own reader give back our total errors from the exports of both estimators?

Usage: python benchmarks/beside_cup1d.py OPTIMAL.fits FFT.fits, with two saved results of measure_p1d in the same bins,
and with cup1d importable. It exits with an error if they differ.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
from cup1d.p1ds import data_DESIY1

import lyatoolkit as lya


def main(optimal, fft):
    with tempfile.TemporaryDirectory(prefix="cup1d", suffix="check") as folder:
        paths = {optimal: Path(folder, "qmle.fits"), fft: Path(folder, "fft.fits")}
        # For an FFT file it takes the smooth power from DESI's optimal result, for which ours stands in.
        data_DESIY1.set_p1d_filename = lambda data_label: str(paths[optimal])
        for saved, path in paths.items():
            result = lya.PowerSpectrum.load(saved)
            result = result.select(result.table["z"] < 3.1)
            result.export(path)
            for terms, skipped in (("fid", ()), ("red", ("resolution", "dla_completeness"))):
                theirs = data_DESIY1.P1D_DESIY1(p1d_fname=str(path), cov_syst_type=terms)
                rows = np.isin(result.table["power"], theirs.full_Pk_kms)
                variance = result.total_covariance().diagonal() - sum(result.systematics[name] ** 2 for name in skipped)
                offset = np.abs(np.sqrt(theirs.full_cov_Pk_kms.diagonal() / variance[rows]) - 1).max()
                print(f"{result.estimator}, {terms!r}: {rows.sum()} bins, errors within {offset:.1e} of ours")
                assert offset < 1e-9


if __name__ == "__main__":
    main(*sys.argv[1:])
