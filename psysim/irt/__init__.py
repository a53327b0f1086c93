"""Item response theory: item models, banks and ability estimators."""
