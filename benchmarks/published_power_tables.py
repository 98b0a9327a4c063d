"""Make the shipped tables of published P1D, of their covariances, and of the sizes of their systematic errors.

Usage: python benchmarks/published_power_tables.py FOLDER, where FOLDER has the papers' own data files as cup1d lays
them out under data/p1d_measurements.
"""

import sys
from pathlib import Path

import numpy as np
from astropy.io import fits
from astropy.table import Table
from scipy.linalg import block_diag

from lyatoolkit.published import DATA

K = np.geomspace(0.0011, 0.03, 12)
REDSHIFTS = (2.2, 2.6, 3.0, 3.4, 3.8)


def write(name, columns, *comments):
    table = Table(columns, meta={"comments": list(comments)})
    formats = dict.fromkeys(columns, ".4g")
    table.write(DATA / f"{name}.csv", format="ascii.csv", comment="# ", formats=formats, overwrite=True)


def at_k(z, k, values, redshift, steep):
    """The values of one redshift at K, as a running median, except on the large scales of a `steep` term."""
    rows = np.flatnonzero(np.isclose(z, redshift))
    nearest = np.argsort(np.abs(np.log(k[rows] / K[:, None])), axis=1)
    return [
        np.median(values[rows[order[: 1 if steep and at < 0.002 else 3]]]) for at, order in zip(K, nearest, strict=True)
    ]


def main(folder):
    edr = np.genfromtxt(next(folder.glob("Karacayli2024/*detailed*")), names=True)
    edr_covariance = np.loadtxt(next(folder.glob("Karacayli2024/*cov*")))
    columns = {"z": edr["z"], "k": edr["kc"], "power": edr["p_final"], "error": edr["e_total"]}
    credit = "Karacayli et al. (2024): the DESI EDR optimal-estimator P1D with side bands subtracted."
    write("p1d_karacayli2024", columns, credit, "k in s/km, power in km/s, total errors.")

    echelle = np.genfromtxt(next(folder.glob("Karacayli2022/*p1d*")), delimiter="|", skip_header=1)[:, 1:5].T
    credit = "Karacayli et al. (2022): the P1D of KODIAQ, SQUAD and XQ-100, in its conservative range."
    columns = dict(zip(("z", "k", "power", "error"), echelle, strict=True))
    write("p1d_karacayli2022", columns, credit, "k in s/km, power in km/s, total errors.")

    eboss_z, eboss_k, eboss_power, statistical = np.loadtxt(folder / "Chabanier2019/Pk1D_data.dat").T[:4]
    systematic = np.loadtxt(folder / "Chabanier2019/Pk1D_syst.dat").T
    correlation = block_diag(*np.split(np.loadtxt(folder / "Chabanier2019/Pk1D_cor.dat"), len(set(eboss_z))))
    same_z = eboss_z[:, None] == eboss_z
    covariances = {
        "p1d_karacayli2024": edr_covariance,
        "p1d_karacayli2022": np.loadtxt(next(folder.glob("Karacayli2022/*covariance*"))),
        "p1d_chabanier2019": correlation * np.outer(statistical, statistical) + same_z * (systematic.T @ systematic),
    }
    header = fits.Header({"COMMENT": "Total covariances in (km/s)^2. The table of each name gives its credit."})
    images = [fits.ImageHDU(matrix.astype(np.float32), name=name) for name, matrix in covariances.items()]
    fits.HDUList([fits.PrimaryHDU(header=header), *images]).writeto(DATA / "p1d_covariances.fits.gz", overwrite=True)

    fft = np.loadtxt(folder / "Ravoux2023/p1d_measurement_kms.txt").T
    places = {"noise": 6, "side_band": 9, "line_mask": 10, "dla_mask": 11, "continuum": 12, "dla_completeness": 13}
    sources = {name: (fft[0], fft[1], np.abs(fft[place] / fft[2])) for name, place in places.items()}
    sources["continuum_additive"] = (edr["z"], edr["kc"], edr["e_cont_syst"] / edr["p_smooth"])
    sources["bal_completeness"] = (eboss_z, eboss_k, np.abs(systematic[7]) / eboss_power)
    columns = {"z": np.repeat(REDSHIFTS, len(K)), "k": np.tile(K, len(REDSHIFTS))}
    columns |= {
        name: np.ravel([at_k(*source, z, "completeness" in name) for z in REDSHIFTS])
        for name, source in sources.items()
    }
    write(
        "p1d_systematics",
        columns,
        "Published systematic errors over the power, against k in s/km. They are DESI EDR's (Ravoux et al. 2023;",
        "continuum_additive from Karacayli et al. 2024), except bal_completeness, from eBOSS (Chabanier et al. 2019).",
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
