"""From rows to the columns that a model learns on."""
