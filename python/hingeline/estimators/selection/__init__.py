"""What the cross-validated estimators share."""
