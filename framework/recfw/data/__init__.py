"""The values that plugins receive: data sets, queries, vocabularies and features."""
