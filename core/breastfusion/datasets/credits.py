"""Who made each public set, and on what terms. Model cards repeat these."""

CREDITS = {
    "BUSI": (
        "Al-Dhabyani 2020, doi:10.1016/j.dib.2019.104863. "
        "Duplicate groups by Pawłowska 2023, doi:10.17632/k8t3gnx9h6.1",
        "Open download; no publisher's licence found",
    ),
    "BrEaST": ("Pawłowska 2024, doi:10.1038/s41597-024-02984-z", "CC BY 4.0"),
    "CBIS-DDSM": (
        "Lee 2017, doi:10.1038/sdata.2017.177. Crops by Osuala 2024, arXiv:2407.12669",
        "CC BY 3.0",
    ),
    "BUS-BRA": ("Gómez-Flores 2024, doi:10.1002/mp.16812", "CC BY 4.0"),
    "Rodrigues": ("Rodrigues 2017, doi:10.17632/wmy84gzngw.1", "CC BY 4.0"),
    "Mini-DDSM": (
        "Lekamlage 2020, DMIP, from the films of DDSM",
        "Free access; see its page on Kaggle for the licence",
    ),
    "INbreast": ("Moreira 2012, doi:10.1016/j.acra.2011.09.014", "Research, by agreement"),
    "RSNA 2023": (
        "RSNA Screening Mammography Breast Cancer Detection AI Challenge",
        "Non-commercial use only",
    ),
    "mini-MIAS": ("Suckling 1994", "Research only"),
    "BreakHis": ("Spanhol 2016, doi:10.1109/TBME.2015.2496264", "Non-commercial research"),
    "MoNuSeg": ("Kumar 2017", "CC BY-NC-SA"),
}
