"""2D radiomics from the IBSI definitions, with the names and values of PyRadiomics."""
