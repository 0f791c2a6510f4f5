"""A fitted model: lists, filters, reasons and predictions with the original ids."""
