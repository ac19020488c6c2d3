"""Training through a feature map whose output need not fit in memory."""
