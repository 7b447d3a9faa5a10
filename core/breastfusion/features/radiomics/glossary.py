"""Plain words for the features' names."""

import re

from breastfusion.errors import InputError

# "Brightness" is the value in the image named after the comma, so in an edge map it is edge
# strength. Streaks are runs, and patches are zones.
FEATURES = {
    "shape2D": {
        "Elongation": "Short axis over long axis (high when not elongated)",
        "MajorAxisLength": "Length of the long axis",
        "MaximumDiameter": "Largest diameter",
        "MeshSurface": "Area inside the outline",
        "MinorAxisLength": "Length of the short axis",
        "Perimeter": "Length of the outline",
        "PerimeterSurfaceRatio": "Length of outline for the area",
        "PixelSurface": "Area, by pixel count",
        "Sphericity": "Roundness of the outline",
    },
    "firstorder": {
        "10Percentile": "Brightness of the darker parts (10th percentile)",
        "90Percentile": "Brightness of the brighter parts (90th percentile)",
        "Energy": "Signal energy, summed over the pixels",
        "Entropy": "Variety of shades",
        "InterquartileRange": "Spread of the middle half of the shades",
        "Kurtosis": "Prominence of extreme shades",
        "Maximum": "Brightest pixel",
        "MeanAbsoluteDeviation": "Average departure from the mean brightness",
        "Mean": "Mean brightness",
        "Median": "Median brightness",
        "Minimum": "Darkest pixel",
        "Range": "Range from darkest to brightest",
        "RobustMeanAbsoluteDeviation": "Spread of brightness without its extremes",
        "RootMeanSquared": "Typical signal strength",
        "Skewness": "Tail of bright rather than dark shades",
        "TotalEnergy": "Signal energy, summed over the area",
        "Uniformity": "Dominance of a few shades",
        "Variance": "Variance of brightness",
    },
    "glcm": {
        "Autocorrelation": "Bright pixels lying next to bright ones",
        "ClusterProminence": "Prominence of very bright or very dark clusters",
        "ClusterShade": "Excess of bright clusters over dark ones",
        "ClusterTendency": "Grouping into bright and dark clusters",
        "Contrast": "Contrast between adjacent pixels",
        "Correlation": "Correlation of adjacent pixels",
        "DifferenceAverage": "Average step between adjacent pixels",
        "DifferenceEntropy": "Variety of steps between adjacent pixels",
        "DifferenceVariance": "Spread of steps between adjacent pixels",
        "Id": "Local smoothness",
        "Idm": "Local smoothness, discounting large steps more",
        "Idmn": "Freedom from large jumps between adjacent pixels",
        "Idn": "Local smoothness for the number of shades",
        "Imc1": "Independence of adjacent pixels",
        "Imc2": "Information shared by adjacent pixels",
        "InverseVariance": "Frequency of gentle steps between adjacent pixels",
        "JointAverage": "Average shade within the region's own range",
        "JointEnergy": "Repetition of the same adjacent shades",
        "JointEntropy": "Disorder among adjacent shades",
        "MCC": "Strongest link between adjacent shades",
        "MaximumProbability": "Share of the commonest pair of adjacent shades",
        "SumAverage": "Average summed shade of adjacent pixels",
        "SumEntropy": "Variety of local brightness",
        "SumSquares": "Spread of shades within the region's own range",
    },
    "glrlm": {
        "GrayLevelNonUniformity": "Number of streaks that share a shade",
        "GrayLevelNonUniformityNormalized": "Uniformity of the streaks' shades",
        "GrayLevelVariance": "Spread of the streaks' shades",
        "HighGrayLevelRunEmphasis": "Bright streaks",
        "LongRunEmphasis": "Long streaks of one shade",
        "LongRunHighGrayLevelEmphasis": "Long bright streaks",
        "LongRunLowGrayLevelEmphasis": "Long dark streaks",
        "LowGrayLevelRunEmphasis": "Dark streaks",
        "RunEntropy": "Variety of streaks, in length and shade",
        "RunLengthNonUniformity": "Number of streaks that share a length",
        "RunLengthNonUniformityNormalized": "Uniformity of the streaks' lengths",
        "RunPercentage": "Number of streaks for the area",
        "RunVariance": "Spread of the streaks' lengths",
        "ShortRunEmphasis": "Short streaks of one shade",
        "ShortRunHighGrayLevelEmphasis": "Short bright streaks",
        "ShortRunLowGrayLevelEmphasis": "Short dark streaks",
    },
    "glszm": {
        "GrayLevelNonUniformity": "Number of patches that share a shade",
        "GrayLevelNonUniformityNormalized": "Uniformity of the patches' shades",
        "GrayLevelVariance": "Spread of the patches' shades",
        "HighGrayLevelZoneEmphasis": "Bright patches",
        "LargeAreaEmphasis": "Large patches of one shade",
        "LargeAreaHighGrayLevelEmphasis": "Large bright patches",
        "LargeAreaLowGrayLevelEmphasis": "Large dark patches",
        "LowGrayLevelZoneEmphasis": "Dark patches",
        "SizeZoneNonUniformity": "Number of patches that share a size",
        "SizeZoneNonUniformityNormalized": "Uniformity of the patches' sizes",
        "SmallAreaEmphasis": "Small patches of one shade",
        "SmallAreaHighGrayLevelEmphasis": "Small bright patches",
        "SmallAreaLowGrayLevelEmphasis": "Small dark patches",
        "ZoneEntropy": "Variety of patches, in size and shade",
        "ZonePercentage": "Patchiness (number of patches for the area)",
        "ZoneVariance": "Spread of the patches' sizes",
    },
    "gldm": {
        "DependenceEntropy": "Variety of local uniformity and shade",
        "DependenceNonUniformity": "Number of pixels with equally uniform surroundings",
        "DependenceNonUniformityNormalized": "Constancy of local uniformity",
        "DependenceVariance": "Mixture of uniform and speckled areas",
        "GrayLevelNonUniformity": "Number of pixels that share a shade",
        "GrayLevelVariance": "Spread of the pixels' shades",
        "HighGrayLevelEmphasis": "Predominance of bright pixels",
        "LargeDependenceEmphasis": "Uniform areas",
        "LargeDependenceHighGrayLevelEmphasis": "Uniform bright areas",
        "LargeDependenceLowGrayLevelEmphasis": "Uniform dark areas",
        "LowGrayLevelEmphasis": "Predominance of dark pixels",
        "SmallDependenceEmphasis": "Speckle (pixels unlike their neighbours)",
        "SmallDependenceHighGrayLevelEmphasis": "Bright speckle",
        "SmallDependenceLowGrayLevelEmphasis": "Dark speckle",
    },
    "ngtdm": {
        "Busyness": "Busyness (rapid changes of shade)",
        "Coarseness": "Coarseness of the texture",
        "Complexity": "Complexity of the texture",
        "Contrast": "Contrast of pixels with their surroundings",
        "Strength": "Boldness of the texture's pattern",
    },
}

IMAGES = {
    "original": "",
    # The first letter is the filter along x, so LH responds to edges that run horizontally.
    "wavelet-LH": "in fine horizontal detail",
    "wavelet-HL": "in fine vertical detail",
    "wavelet-HH": "in fine diagonal detail",
    "wavelet-LL": "in the smoothed image",
    "square": "with bright tones stretched",
    "squareroot": "with dark tones stretched",
    "logarithm": "with the darkest tones stretched",
    "exponential": "with the brightest tones stretched",
    "gradient": "after an edge (gradient) filter",
    "lbp-2D": "after a local binary pattern filter",
}


def split_name(name: str) -> tuple[str, str, str]:
    """(image type, class, feature)"""
    parts = name.split("_")
    if len(parts) != 3:
        raise InputError(
            f"{name!r} is not a radiomic feature's name, which has three parts, "
            "as in original_firstorder_Mean."
        )
    return parts[0], parts[1], parts[2]


def describe(name: str, *, unit: str = "") -> str:
    """A short label. `unit` is that of the spacing, such as "mm" or "px", for the LoG scales.

    Names that only a PyRadiomics parameter file can produce keep their own words.
    """
    image_type, feature_class, feature = split_name(name)
    what = FEATURES.get(feature_class, {}).get(feature, f"{feature} ({feature_class})")
    if sigma := re.fullmatch(r"log-sigma-(\d+(?:-\d+)?)-mm-3D", image_type):
        where = f"after a blob (LoG) filter of {float(sigma[1].replace('-', '.')):g} {unit}"
    else:
        where = IMAGES.get(image_type, f"in the {image_type} image")
    return f"{what}, {where.strip()}" if where else what
