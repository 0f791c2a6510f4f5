"""A fitted model: lists, filters, reasons and predictions in the user's own ids."""
