"""The study engine: from a study file to a cube. It knows no psychometrics."""
