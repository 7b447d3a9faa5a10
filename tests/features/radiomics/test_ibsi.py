"""The digital phantom of the Image Biomarker Standardisation Initiative (Zwanenburg 2020)."""

import csv
import json

import numpy as np
import pytest

from breastfusion.features.radiomics.engine import extract
from breastfusion.features.radiomics.settings import RadiomicsSettings

# The phantom's values are its grey levels.
UNBINNED = RadiomicsSettings(bin_width=1, image_types=("Original",))

# Each feature's name here, then the IBSI's tag.
INTENSITY = """
Mean stat_mean  Variance stat_var  Skewness stat_skew  Kurtosis stat_kurt  Median stat_median
Minimum stat_min  10Percentile stat_p10  90Percentile stat_p90  Maximum stat_max
InterquartileRange stat_iqr  Range stat_range  MeanAbsoluteDeviation stat_mad
RobustMeanAbsoluteDeviation stat_rmad  Energy stat_energy  RootMeanSquared stat_rms
Entropy ih_entropy  Uniformity ih_uniformity"""
TEXTURE = {
    ("glcm", "cm_{}_2D_avg"): """
MaximumProbability joint_max  JointAverage joint_avg  SumSquares joint_var  JointEntropy joint_entr
DifferenceAverage diff_avg  DifferenceVariance diff_var  DifferenceEntropy diff_entr
SumAverage sum_avg  SumEntropy sum_entr  JointEnergy energy  Contrast contrast  Id inv_diff
Idn inv_diff_norm  Idm inv_diff_mom  Idmn inv_diff_mom_norm  InverseVariance inv_var
Correlation corr  Autocorrelation auto_corr  ClusterTendency clust_tend  ClusterShade clust_shade
ClusterProminence clust_prom  Imc1 info_corr1  Imc2 info_corr2""",
    ("glrlm", "rlm_{}_2D_avg"): """
ShortRunEmphasis sre  LongRunEmphasis lre  LowGrayLevelRunEmphasis lgre
HighGrayLevelRunEmphasis hgre  ShortRunLowGrayLevelEmphasis srlge
ShortRunHighGrayLevelEmphasis srhge  LongRunLowGrayLevelEmphasis lrlge
LongRunHighGrayLevelEmphasis lrhge  GrayLevelNonUniformity glnu
GrayLevelNonUniformityNormalized glnu_norm  RunLengthNonUniformity rlnu
RunLengthNonUniformityNormalized rlnu_norm  RunPercentage r_perc  GrayLevelVariance gl_var
RunVariance rl_var  RunEntropy rl_entr""",
    ("glszm", "szm_{}_2D"): """
SmallAreaEmphasis sze  LargeAreaEmphasis lze  LowGrayLevelZoneEmphasis lgze
HighGrayLevelZoneEmphasis hgze  SmallAreaLowGrayLevelEmphasis szlge
SmallAreaHighGrayLevelEmphasis szhge  LargeAreaLowGrayLevelEmphasis lzlge
LargeAreaHighGrayLevelEmphasis lzhge  GrayLevelNonUniformity glnu
GrayLevelNonUniformityNormalized glnu_norm  SizeZoneNonUniformity zsnu
SizeZoneNonUniformityNormalized zsnu_norm  ZonePercentage z_perc  GrayLevelVariance gl_var
ZoneVariance zs_var  ZoneEntropy zs_entr""",
    ("gldm", "ngl_{}_2D"): """
SmallDependenceEmphasis lde  LargeDependenceEmphasis hde  LowGrayLevelEmphasis lgce
HighGrayLevelEmphasis hgce  SmallDependenceLowGrayLevelEmphasis ldlge
SmallDependenceHighGrayLevelEmphasis ldhge  LargeDependenceLowGrayLevelEmphasis hdlge
LargeDependenceHighGrayLevelEmphasis hdhge  GrayLevelNonUniformity glnu
DependenceNonUniformity dcnu  DependenceNonUniformityNormalized dcnu_norm
GrayLevelVariance gl_var  DependenceVariance dc_var  DependenceEntropy dc_entr""",
    ("ngtdm", "ngt_{}_2D"): """
Coarseness coarseness  Contrast contrast  Busyness busyness  Complexity complexity
Strength strength""",
}


def pairs(table):
    words = table.split()
    return zip(words[::2], words[1::2], strict=True)


def three_figures(value):
    return float(f"{value:.3g}")


@pytest.fixture(scope="module")
def phantom(real_data):
    stored = json.loads((real_data / "ibsi/phantom.json").read_text())
    return np.array(stored["image"]), np.array(stored["mask"]) > 0


def test_intensity(real_data, phantom):
    with (real_data / "ibsi/reference_intensity.csv").open() as file:
        published = {row[0]: row[1] for row in csv.reader(file)}
    # These are over all 74 voxels, so the slices are laid one below the other.
    features = extract(*(np.concatenate(volume) for volume in phantom), UNBINNED)
    features["original_firstorder_Kurtosis"] -= 3
    assert {
        tag: three_figures(features[f"original_firstorder_{name}"])
        for name, tag in pairs(INTENSITY)
    } == {tag: float(published[tag]) for _, tag in pairs(INTENSITY)}


@pytest.mark.parametrize(("feature_class", "pattern"), TEXTURE)
def test_texture(real_data, phantom, feature_class, pattern):
    with (real_data / "ibsi/reference_texture_2d.csv").open() as file:
        published = {row["tag"]: row["value"] for row in csv.DictReader(file)}
    slices = [extract(image, mask, UNBINNED) for image, mask in zip(*phantom, strict=True)]
    table = dict(pairs(TEXTURE[feature_class, pattern]))
    assert {
        name: three_figures(np.mean([each[f"original_{feature_class}_{name}"] for each in slices]))
        for name in table
    } == {name: float(published[pattern.format(tag)]) for name, tag in table.items()}
